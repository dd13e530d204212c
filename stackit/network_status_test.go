package stackit

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANetworkIsNotSettledWhileItMayShowOldValues(t *testing.T) {
	for _, status := range []string{"CREATING", "CREATED", "UPDATED", "FAILED"} {
		assert.NoError(t, requireSettled(&Network{Status: status}), status)
	}
	for _, status := range []string{"UPDATING", "DELETING", "NEW", ""} {
		assert.ErrorIs(t, requireSettled(&Network{Status: status}), ErrNotReady, status)
	}
}

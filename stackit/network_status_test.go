package stackit

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANetworkIsNotSettledWhileItMayShowOldValues(t *testing.T) {
	for _, status := range []string{"CREATING", "CREATED", "UPDATED", "FAILED"} {
		assert.NoError(t, (&Network{Status: status}).requireSettled(), status)
	}
	for _, status := range []string{"UPDATING", "DELETING", "NEW", ""} {
		assert.ErrorIs(t, (&Network{Status: status}).requireSettled(), ErrNotReady, status)
	}
}

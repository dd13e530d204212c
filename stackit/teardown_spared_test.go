package stackit_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAnErrorNamesEachSparedServerOnce(t *testing.T) {
	simulateEach(t, fake.Options{}, teardownForms, func(t *testing.T, w *world, teardown func(*world, stackit.Teardown) error) {
		// The teardown meets each twice: by its name, and as the holder of a volume.
		var spared []string
		for range 2 {
			old := w.SeedMigratedMachine("a", w.network)
			require.NoError(t, errOf(w.Client().DetachNIC(w.ctx, old.Server.ID, old.NIC.ID)))
			require.NoError(t, w.SetServerStatus(old.Server.ID, stackit.ServerStatusError, "no room"))
			spared = append(spared, old.Server.ID)
		}

		err := teardown(w, w.migrated())

		require.ErrorIs(t, err, stackit.ErrAmbiguous)
		for _, id := range spared {
			assert.Equal(t, 1, strings.Count(err.Error(), id), err)
		}
		assert.Len(t, w.Servers(), 2)
	})
}

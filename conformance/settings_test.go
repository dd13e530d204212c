package conformance

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// setEnvironment leaves only the given STACKIT variables, and no credentials file.
func setEnvironment(t *testing.T, variables map[string]string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "STACKIT_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

func TestMissingSettingsAreListedTogether(t *testing.T) {
	setEnvironment(t, nil)
	_, err := realFlags{}.backend()
	for _, setting := range []string{
		"STACKIT_PROJECT_ID", "STACKIT_REGION", "STACKIT_SERVICE_ACCOUNT_KEY_PATH",
		"STACKIT_IMAGE_ID", "-image", "STACKIT_MACHINE_TYPE", "-machine-type", "STACKIT_ZONE", "-zone",
	} {
		assert.ErrorContains(t, err, setting)
	}
}

func TestFlagsWinOverTheEnvironment(t *testing.T) {
	setEnvironment(t, map[string]string{
		"STACKIT_PROJECT_ID": unusedID(), "STACKIT_REGION": "eu01", "STACKIT_NO_AUTH": "true",
		"STACKIT_IMAGE_ID": "image\n", "STACKIT_ZONE": "eu01-1",
	})
	b, err := realFlags{machineType: "c2i.1", zone: "eu01-2"}.backend()
	require.NoError(t, err)
	assert.Equal(t, []string{"image", "c2i.1", "eu01-2"}, []string{b.ImageID, b.MachineType, b.Zone})
}

func TestSweepNeedsARunButNoServerSettings(t *testing.T) {
	setEnvironment(t, map[string]string{"STACKIT_PROJECT_ID": unusedID(), "STACKIT_REGION": "eu01", "STACKIT_NO_AUTH": "true"})
	for _, id := range []string{"abcd2345", everyRun} {
		assert.NoError(t, errOf(realFlags{sweep: id}.backend()))
	}
	assert.ErrorContains(t, errOf(realFlags{sweep: "yesterday"}.backend()), "-sweep")
}

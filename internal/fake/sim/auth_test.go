package sim_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func TestCloudsShareKeyPairsButNoCloudUsesOneTwice(t *testing.T) {
	publicKeys := func(count int) (keys []string) {
		cloud := sim.New(sim.Options{})
		project, err := cloud.AddProject("00000000-0000-4000-8000-000000000001", "eu01")
		require.NoError(t, err)
		project.ReuseKeyPair()
		for range count {
			file, err := cloud.IssueKey("https://token.invalid")
			require.NoError(t, err)
			var key struct {
				PublicKey string `json:"publicKey"`
			}
			require.NoError(t, json.Unmarshal(file, &key))
			assert.NotContains(t, keys, key.PublicKey)
			keys = append(keys, key.PublicKey)
			require.NoError(t, cloud.RevokeKey(file))
		}
		return keys
	}
	assert.Equal(t, publicKeys(3), publicKeys(4)[:3])
}

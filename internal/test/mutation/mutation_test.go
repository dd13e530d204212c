package mutation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var seeds = flag.String("seeds", "", "the simulation's seeds for each mutation; without them, only check that each still applies")

// A mutation replaces the one place where a file has a guard.
type mutation struct{ name, file, guard, without string }

func simulation(t *testing.T, buildFlags ...string) *exec.Cmd {
	args := slices.Concat([]string{"test"}, buildFlags, []string{"-vet=off", "-count=1", "-run", "^TestSimulation$", "../proof", "-seeds", *seeds})
	return exec.CommandContext(t.Context(), "go", args...)
}

func TestTheSimulationCatches(t *testing.T) {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	if *seeds != "" {
		out, err := simulation(t).CombinedOutput()
		require.NoError(t, err, "the simulation fails without a mutation:\n%s", out)
	}
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			path := filepath.Join(root, m.file)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.guard), "places in %s with %q", m.file, m.guard)
			if *seeds == "" {
				return
			}

			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.guard, m.without, 1)), 0o600))
			replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: mutant}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replacements, 0o600))

			out, _ := simulation(t, "-overlay", overlay).CombinedOutput()
			// A mutant that does not compile fails too, but names no seed.
			violation := regexp.MustCompile(`seed \d+: .*\n.*`).Find(out)
			require.NotNil(t, violation, "not caught:\n%s", out)
			t.Log(strings.Join(strings.Fields(string(violation)), " "))
		})
	}
}

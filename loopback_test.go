package machinery_test

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/stackit-machinery/machinery/internal/test/loopback"
)

const module = "github.com/stackit-machinery/machinery/"

// testBinaries returns all that each test binary of the module in dir compiles. The
// project's own packages are named by their path within the repository.
func testBinaries(t *testing.T, dir string) map[string][]string {
	t.Helper()
	// With -e, the other modules' dependencies need not have been downloaded.
	list := exec.CommandContext(t.Context(), "go", "list", "-e", "-test", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = dir
	list.Env = append(list.Environ(), "GOPROXY=off")
	out, err := list.Output()
	require.NoError(t, err)

	binaries := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		if pkg, ok := strings.CutSuffix(fields[0], ".test"); ok {
			binaries[pkg] = fields[1:]
		}
	}
	return binaries
}

func TestEveryTestThatCanDialIsKeptOnLoopback(t *testing.T) {
	// go test caches a result by the files that the test itself looks at.
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && path[0] == '.' {
			return fs.SkipDir
		}
		return err
	}))

	for _, dir := range []string{".", "internal/test/speccheck", "examples/providers"} {
		checked := 0
		for pkg, compiled := range testBinaries(t, dir) {
			// A client uses http.DefaultTransport unless it is given another. So do the transport's own tests.
			if slices.Contains(compiled, "stackit") || pkg == "internal/wire/transport" {
				checked++
				assert.True(t, slices.Contains(compiled, "internal/test/loopback"), "the tests of %s do not import internal/test/loopback", pkg)
			}
		}
		assert.Positive(t, checked, dir)
	}
}

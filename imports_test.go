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
)

const module = "github.com/stackit-machinery/machinery/"

// dependencies returns all that each package of the module compiles, by its path
// within the module.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	// go test caches a result by the files that the test itself looks at.
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && path[0] == '.' {
			return fs.SkipDir
		}
		return err
	}))
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	require.NoError(t, err)
	all := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}

func under(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestImportsPointOneWay(t *testing.T) {
	lower := []string{
		"internal/wire/auth", "internal/base/batch", "internal/wire/jsonlimit", "internal/wire/breaker", "internal/wire/pacer", "internal/client/check", "internal/wire/iaas", "internal/base/keylock", "internal/wire/kind", "internal/client/labels",
		"internal/client/ledger", "internal/base/netaddr", "internal/wire/nlb", "internal/base/pasted", "internal/client/pools", "internal/fake/profile", "internal/wire/sentinel", "internal/base/speed", "internal/wire/transport",
	}
	const sdk = "github.com/stackitcloud"
	heavy := []string{"github.com/prometheus", "github.com/stretchr", "go.uber.org/mock", "k8s.io", "sigs.k8s.io", "testing"}
	above := []string{"conformance", "examples"}

	all := dependencies(t)
	for _, rule := range []struct{ packages, mustNotImport []string }{
		{lower, slices.Concat(above, heavy, []string{"stackit", "fake", "internal/fake/sim"})},
		{[]string{"internal/wire/transport"}, []string{"internal/wire/iaas", "internal/wire/nlb"}},
		{[]string{"internal/client/pools"}, []string{"internal/wire/iaas"}},
		{[]string{"stackit"}, slices.Concat(above, heavy, []string{"stackit", "fake", "internal/fake/sim"})},
		// The fake checks the client only as long as it shares no code with it.
		{[]string{"internal/fake/sim"}, slices.Concat(above, heavy, lower, []string{"stackit", "fake", sdk})},
		{[]string{"fake"}, slices.Concat(above, heavy)},
		{[]string{"fake/faketest"}, slices.Concat(above, slices.DeleteFunc(slices.Clone(heavy), func(path string) bool { return path == "testing" }))},
		{[]string{"stackit/metrics", "stackit/mock"}, slices.Concat(above, []string{"fake", "internal/fake/sim"})},
		{[]string{"conformance"}, []string{"examples", "k8s.io", "sigs.k8s.io"}},
	} {
		for _, pkg := range rule.packages {
			require.Contains(t, all, pkg)
			for _, dependency := range all[pkg] {
				assert.False(t, under(dependency, rule.mustNotImport...), "%s compiles %s", pkg, dependency)
			}
		}
	}
}

func TestEveryTestThatCanMakeAClientIsKeptOnLoopback(t *testing.T) {
	for _, dir := range []string{".", "internal/test/speccheck", "examples/providers"} {
		// With -e, the other modules' dependencies need not have been downloaded.
		list := exec.CommandContext(t.Context(), "go", "list", "-e", "-test", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
		list.Dir = dir
		list.Env = append(list.Environ(), "GOPROXY=off")
		out, err := list.Output()
		require.NoError(t, err)
		checked := 0
		for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
			fields := strings.Fields(line)
			if strings.HasSuffix(fields[0], ".test") && slices.Contains(fields, "stackit") {
				checked++
				assert.True(t, slices.Contains(fields, "internal/test/loopback"), "%s does not import internal/test/loopback", fields[0])
			}
		}
		assert.Positive(t, checked, dir)
	}
}

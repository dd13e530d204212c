package conformance

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestEveryOperationSucceedsWithoutFaultInjection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, _ := asReal(fake.Options{})
		var succeeded sync.Map
		backend.Config.Observer.OperationEnd = func(_ context.Context, op stackit.Operation) {
			if op.Err == nil {
				succeeded.Store(op.Name, true)
			}
		}
		requirePassed(t, execute(t.Context(), backend, allCases(), time.Time{}, io.Discard))

		for method := range reflect.TypeFor[*stackit.Client]().Methods() {
			// The others are getters, which take nothing but their receiver.
			if method.Type.NumIn() > 1 {
				_, ok := succeeded.Load(method.Name)
				assert.True(t, ok, "no case calls %s", method.Name)
			}
		}
	})
}

// inspect visits the source of a package, less its tests.
func inspect(t *testing.T, dir string, visit func(ast.Node) bool) {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	for _, name := range files {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			ast.Inspect(file, visit)
		}
	}
}

func TestEverySentinelIsExpectedSomewhere(t *testing.T) {
	expected := map[string]bool{}
	inspect(t, ".", func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			expected[node.Sel.Name] = true
		case *ast.CallExpr:
			// errors.Is only branches on a sentinel.
			f, ok := node.Fun.(*ast.SelectorExpr)
			return !ok || f.Sel.Name != "Is"
		}
		return true
	})

	var sentinels []string
	inspect(t, "../stackit", func(node ast.Node) bool {
		if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Err") {
			sentinels = append(sentinels, spec.Names[0].Name)
		}
		return true
	})
	require.Contains(t, sentinels, "ErrNotFound")
	for _, name := range sentinels {
		assert.True(t, expected[name], "no case expects %s", name)
	}
}

func TestCaseNamesAreUnique(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range allCases() {
		assert.False(t, seen[c.name], c.name)
		seen[c.name] = true
	}
}

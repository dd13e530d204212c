package conformance

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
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

// sentinelsByName has the value of each sentinel, since Go cannot look up a
// variable by its name.
var sentinelsByName = map[string]error{
	"ErrAmbiguous":                      stackit.ErrAmbiguous,
	"ErrConflict":                       stackit.ErrConflict,
	"ErrEmptyTargetSet":                 stackit.ErrEmptyTargetSet,
	"ErrFailed":                         stackit.ErrFailed,
	"ErrForbidden":                      stackit.ErrForbidden,
	"ErrInUse":                          stackit.ErrInUse,
	"ErrInvalid":                        stackit.ErrInvalid,
	"ErrLoadBalancerNotFound":           stackit.ErrLoadBalancerNotFound,
	"ErrKeyPairNotFound":                stackit.ErrKeyPairNotFound,
	"ErrLoadBalancerCredentialNotFound": stackit.ErrLoadBalancerCredentialNotFound,
	"ErrMissingReference":               stackit.ErrMissingReference,
	"ErrNetworkNotFound":                stackit.ErrNetworkNotFound,
	"ErrNicNotFound":                    stackit.ErrNicNotFound,
	"ErrNoCapacity":                     stackit.ErrNoCapacity,
	"ErrNotFound":                       stackit.ErrNotFound,
	"ErrNotReady":                       stackit.ErrNotReady,
	"ErrOutcomeUnknown":                 stackit.ErrOutcomeUnknown,
	"ErrProjectUnavailable":             stackit.ErrProjectUnavailable,
	"ErrPublicIPNotFound":               stackit.ErrPublicIPNotFound,
	"ErrQuotaExceeded":                  stackit.ErrQuotaExceeded,
	"ErrRateLimited":                    stackit.ErrRateLimited,
	"ErrReadOnly":                       stackit.ErrReadOnly,
	"ErrResourceExhausted":              stackit.ErrResourceExhausted,
	"ErrSecurityGroupNotFound":          stackit.ErrSecurityGroupNotFound,
	"ErrServerFailed":                   stackit.ErrServerFailed,
	"ErrServerNotFound":                 stackit.ErrServerNotFound,
	"ErrSpecMismatch":                   stackit.ErrSpecMismatch,
	"ErrTargetPoolNotFound":             stackit.ErrTargetPoolNotFound,
	"ErrUnauthenticated":                stackit.ErrUnauthenticated,
	"ErrUnavailable":                    stackit.ErrUnavailable,
	"ErrVolumeNotFound":                 stackit.ErrVolumeNotFound,
}

// declaredSentinels returns the names of the package-level Err* variables in the
// source of package stackit.
func declaredSentinels(t *testing.T) (names []string) {
	paths, err := filepath.Glob("../stackit/*.go")
	require.NoError(t, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.GenDecl:
				return node.Tok == token.VAR
			case *ast.ValueSpec:
				for _, name := range node.Names {
					if strings.HasPrefix(name.Name, "Err") {
						names = append(names, name.Name)
					}
				}
			}
			_, isFile := node.(*ast.File)
			return isFile
		})
	}
	return names
}

// A sentinel counts only if a case passed that very sentinel to scope.fails, with
// an error that matched it. Expecting ErrServerNotFound does not cover ErrNotFound.
func TestEverySentinelIsExpectedSomewhere(t *testing.T) {
	require.ElementsMatch(t, declaredSentinels(t), slices.Collect(maps.Keys(sentinelsByName)),
		"sentinelsByName must list exactly the sentinels of package stackit")

	synctest.Test(t, func(t *testing.T) {
		// With realistic timing, the cases can see transient states.
		out := execute(t.Context(), Fake(fake.Realistic()).Connect(), allCases(), time.Time{}, io.Discard)
		requirePassed(t, out)

		nameOf := map[error]string{}
		for name, sentinel := range sentinelsByName {
			assert.Empty(t, nameOf[sentinel], "sentinelsByName has the same value for %s", name)
			nameOf[sentinel] = name
			assert.True(t, slices.Contains(out.confirmed, sentinel), "no case expected and received %s", name)
		}
	})
}

func TestCaseNamesAreUnique(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range allCases() {
		assert.False(t, seen[c.name], c.name)
		seen[c.name] = true
	}
}

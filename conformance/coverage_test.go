package conformance

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	wirekind "github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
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

// A sentinel counts only if a case passed that very sentinel to scope.fails, with
// an error that matched it. Expecting ErrServerNotFound does not cover ErrNotFound.
func TestEverySentinelIsExpectedSomewhere(t *testing.T) {
	sentinels := slices.Clone(sentinel.All())
	for _, k := range wirekind.All() {
		// No method takes the ID of a rule, so none reports that one is absent.
		if k != wirekind.Rule {
			sentinels = append(sentinels, k.NotFound)
		}
	}

	synctest.Test(t, func(t *testing.T) {
		// With realistic timing, the cases can see transient states.
		out := execute(t.Context(), Fake(fake.Realistic()).Connect(), allCases(), time.Time{}, io.Discard)
		requirePassed(t, out)

		for _, want := range sentinels {
			assert.True(t, slices.Contains(out.confirmed, want), "no case expected and received %q", want)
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

package stackit_test

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/test/apicalls"
	"github.com/stackit-machinery/machinery/stackit"
)

// onlyDocumentedCalls lets every test of this package check the table behind docs/api-calls.md.
func onlyDocumentedCalls(t *testing.T) stackit.Observer {
	return stackit.Observer{
		OperationStart: startSpan,
		AttemptEnd: func(ctx context.Context, a stackit.Attempt) {
			method, _ := ctx.Value(spanKey{}).(string)
			isUsersOwn := method == "Do" && a.Name == "Do "+a.Service+" "+a.Method
			if a.Service != "token" && !isUsersOwn && !slices.Contains(apicalls.ByMethod()[method], fake.Op(a.Name)) {
				t.Errorf("internal/test/apicalls does not list %s for %s", a.Name, method)
			}
		},
	}
}

func TestTheTableOfCallsHasEveryMethod(t *testing.T) {
	var methods []string
	for method := range reflect.TypeFor[*stackit.Client]().Methods() {
		// The others are getters, which take nothing but their receiver.
		if method.Type.NumIn() > 1 {
			methods = append(methods, method.Name)
		}
	}
	assert.ElementsMatch(t, methods, slices.Collect(maps.Keys(apicalls.ByMethod())))
}

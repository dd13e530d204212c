package stackit_test

import (
	"context"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

// documentedCalls reads the tables of docs/api-calls.md, whose rows name methods
// in the first cell and API calls in the others.
var documentedCalls = sync.OnceValues(func() (map[string]string, error) {
	page, err := os.ReadFile("../docs/api-calls.md")
	calls := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?`) \\|(.*)$").FindAllStringSubmatch(string(page), -1) {
		for method := range strings.SplitSeq(row[1], ", ") {
			calls[strings.Trim(method, "`")] = row[2]
		}
	}
	return calls, err
})

// onlyDocumentedCalls lets every test of this package check that page.
func onlyDocumentedCalls(t *testing.T) stackit.Observer {
	calls, err := documentedCalls()
	require.NoError(t, err)
	return stackit.Observer{
		OperationStart: startSpan,
		AttemptEnd: func(ctx context.Context, a stackit.Attempt) {
			method, _ := ctx.Value(spanKey{}).(string)
			if a.Service != "token" && !strings.Contains(calls[method], "`"+a.Name+"`") {
				t.Errorf("docs/api-calls.md does not list %s for %s", a.Name, method)
			}
		},
	}
}

func TestTheManualNamesEveryMethodAndSetting(t *testing.T) {
	calls, err := documentedCalls()
	require.NoError(t, err)
	for method := range reflect.TypeFor[*stackit.Client]().Methods() {
		if takesContext := method.Type.NumIn() > 1; takesContext {
			assert.Contains(t, calls, method.Name)
		}
	}
	page, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	for field := range reflect.TypeFor[stackit.Config]().Fields() {
		if field.IsExported() {
			assert.Contains(t, string(page), "`"+field.Name)
		}
	}
}

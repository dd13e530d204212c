package machinery_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/stackit"
)

// typeName returns the name of a kind's exported type: "public IP" is PublicIP.
func typeName(k *kind.Kind) (name string) {
	for word := range strings.FieldsSeq(k.Name) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// A new row in package kind fails this test until every other place has the kind too.
func TestEveryKindIsComplete(t *testing.T) {
	cloud := fake.New(fake.Options{})
	_, err := cloud.Client().PlanSweep(t.Context(), stackit.SweepSpec{Labels: stackit.Labels{"a": "b"}})
	require.NoError(t, err)

	for _, k := range kind.All() {
		name := typeName(k)
		require.ErrorIs(t, k.NotFound, sentinel.ErrNotFound)
		if k.Parent != nil {
			continue
		}
		assert.NotEmpty(t, k.Nouns, "a 404's message cannot name a %s", k.Name)
		for typ, methods := range map[reflect.Type][]string{
			reflect.TypeFor[*stackit.Client](): {"Ensure" + name, "Get" + name, "List" + name + "s", "Delete" + name},
			reflect.TypeFor[*fake.Project]():   {"Seed" + name, name + "s"},
		} {
			for _, method := range methods {
				_, ok := typ.MethodByName(method)
				assert.True(t, ok, "%s lacks %s", typ, method)
			}
		}
		for path, pattern := range map[string]string{
			"stackit/resource.go":  `Kind` + name + ` +ResourceKind = "` + k.Name + `"`,
			"stackit/errors.go":    `NotFound = kind\.` + name + `\.NotFound`,
			"stackit/roles.go":     `\tEnsure` + name + `\(`,
			"stackit/mock/mock.go": `\) Ensure` + name + `\(`,
			"docs/errors.md":       `(?i)Err` + name + `NotFound`,
		} {
			found := regexp.MustCompile(pattern).MatchString(readFile(t, path))
			assert.True(t, found, "%s lacks the kind %s", path, k.Name)
		}
		// The fake's types have shorter names.
		lastWord := k.Name[strings.LastIndex(k.Name, " ")+1:]
		hasCase := regexp.MustCompile(`(?i)case \w*` + lastWord + `\w*:`).MatchString(readFile(t, "internal/fake/sim/handlers.go"))
		assert.True(t, hasCase, "createdID lacks the kind %s", k.Name)
		if !k.IsSwept {
			continue
		}
		assert.Contains(t, readFile(t, "stackit/sweep_graph.go"), "case *"+name+":")
		swept := slices.ContainsFunc(cloud.Calls(), func(c fake.Call) bool { return strings.HasSuffix(string(c.Op), name+"s") })
		assert.True(t, swept, "a sweep does not list each %s", k.Name)
	}
}

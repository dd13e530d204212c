package jsonlimit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func list(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func TestEachLimitIsNamed(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{strings.Repeat("[", maxDepth+1), "nested more than 32 deep"},
		{list(`"a long enough value"`, maxItems+1), "more than 100000 items"},
		{list("{}", 10_000), "objects in 30001 bytes"},
		{list("{}"+strings.Repeat(" ", 100), 10_000), "objects in 30001 bytes"},
		{list(list("1", 1000), 100), "values in"},
		{list(list(`{"displayName":"a","ip":"10.0.0.1"}`, 1000), 301), "more than 300000 objects"},
	} {
		assert.ErrorContains(t, Check([]byte(c.text)), c.want)
	}
}

func TestRealShapesAndTextInStringsPass(t *testing.T) {
	for _, text := range []string{
		``, `]]]`, `"unended\`,
		list(list(`{"displayName":"a","ip":"1.0.0.1"}`, 1000), 100),
		`"\"` + strings.Repeat("[{,", 200_000) + `"`,
	} {
		assert.NoError(t, Check([]byte(text)), text[:min(len(text), 50)])
	}
}

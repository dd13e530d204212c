package iaas

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLabelsKeepOnlyStrings(t *testing.T) {
	for text, want := range map[string]Labels{
		`{}`: {}, `null`: {}, `{"a":"b","c":""}`: {"a": "b", "c": ""}, `{"a\/b":"\"c"}`: {"a/b": `"c`},
		`{"a":null,"b":"c"}`: {"b": "c"}, `{"a":1,"b":{"c":"d"},"e":["f"]}`: {},
	} {
		var got Labels
		require.NoError(t, json.Unmarshal([]byte(text), &got))
		assert.Equal(t, want, got, text)
	}
	assert.Error(t, json.Unmarshal([]byte(`[]`), &Labels{}))
}

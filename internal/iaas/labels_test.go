package iaas

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzLabelsDecodeAsTheGeneralDecoderDoes(f *testing.F) {
	for _, text := range []string{
		`{}`, `null`, `[]`, `"a"`, `{"a":"b","c":""}`, "{ \"a\" :\n\"b\" }", `{"a":"b","a":"c"}`, `{"a\/b":"\"c"}`,
		`{"a":null,"b":"c"}`, `{"a":1}`, `{"a":{"b":"c"}}`, `{"a":["b","c"]}`, "{\"a\":\"\xff\"}",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got Labels
		var values map[string]any
		err := json.Unmarshal([]byte(text), &got)
		require.Equal(t, json.Unmarshal([]byte(text), &values) == nil, err == nil)
		if err != nil {
			return
		}
		want := Labels{}
		for key, value := range values {
			if text, ok := value.(string); ok {
				want[key] = text
			}
		}
		assert.Equal(t, want, got)
	})
}

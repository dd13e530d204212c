package iaas

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// trimInChunks gives dropUserData a body as it would arrive.
func trimInChunks(body string, size int) string {
	var kept []byte
	for resume := 0; body != ""; body = body[min(size, len(body)):] {
		kept, resume = dropUserData(append(kept, body[:min(size, len(body))]...), resume)
	}
	return string(kept)
}

func TestOnlyUserDataIsDropped(t *testing.T) {
	long, endless := strings.Repeat("A", 5000), strings.Repeat("A", 2*maxUserDataBytes)
	for body, want := range map[string]string{
		`[{"userData":"` + long + `","a":1},{"userData":"` + long + `"}]`: `[{"userData":"","a":1},{"userData":""}]`,
		`{"labels":{"userData":"yes"},"userData":"` + long + `"}`:         `{"labels":{"userData":"yes"},"userData":""}`,
		`{"userData":"` + long + `\"x"}`:                                  "",
		`{"userData": "` + long + `"}`:                                    `{"userData": ""}`,
		`{"userData":null,"other":"` + long + `"}`:                        "",
		`{"userData":"` + long:                                            "",
	} {
		if want == "" {
			want = body
		}
		assert.Equal(t, want, trimInChunks(body, 1))
		assert.Equal(t, want, trimInChunks(body, len(body)))
	}
	assert.Len(t, trimInChunks(`"userData":"`+endless+`"`, 4096), len(endless)+13, "so it counts towards the limit of a reply")
}

// Whatever the chunks, the JSON stays valid and only strings under the key may change.
func FuzzDropUserData(f *testing.F) {
	long := strings.Repeat("A", 2*minUserDataBytes)
	f.Add(`{"items":[{"userData":"`+long+`","name":"a"}]}`, uint8(7))
	f.Add(`{"userData": "`+long+`\"x","a":"\"userData\":"}`, uint8(0))
	f.Fuzz(func(t *testing.T, body string, chunk uint8) {
		trimmed := trimInChunks(body, 1+int(chunk))
		assert.Equal(t, trimInChunks(body, 1+len(body)), trimmed)
		if want, valid := tokensBesideUserData(body); valid {
			got, stillValid := tokensBesideUserData(trimmed)
			assert.True(t, stillValid)
			assert.Equal(t, want, got)
		}
	})
}

func tokensBesideUserData(text string) (tokens []json.Token, valid bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for afterKey := false; ; {
		token, err := decoder.Token()
		if err != nil {
			return tokens, json.Valid([]byte(text))
		}
		s, isString := token.(string)
		if isString && afterKey {
			token = ""
		}
		tokens, afterKey = append(tokens, token), strings.HasSuffix(s, "userData") && !afterKey
	}
}

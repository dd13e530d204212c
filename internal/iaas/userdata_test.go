package iaas

import (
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

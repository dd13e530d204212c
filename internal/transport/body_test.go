package transport

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadBodyDropsOnlyUserData(t *testing.T) {
	long := strings.Repeat("A", 5000)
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
		for _, r := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(body))} {
			got, received, err := readBody(r, -1)
			require.NoError(t, err)
			assert.Equal(t, want, string(got))
			assert.EqualValues(t, len(body), received)
		}
	}
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestReadBodyRefusesAnEndlessReply(t *testing.T) {
	filler := strings.Repeat("A", 60_000)
	for name, c := range map[string]struct {
		r     io.Reader
		limit int64
	}{
		"of anything":         {&endless{text: filler}, maxReplyBytes},
		"of one user data":    {io.MultiReader(strings.NewReader(`{"userData":"`), &endless{text: filler}), maxReplyBytes},
		"of dropped userData": {&endless{text: `{"userData":"` + filler + `"},`}, maxReceivedBytes},
	} {
		_, received, err := readBody(c.r, -1)
		assert.ErrorIs(t, err, errTooLarge, name)
		assert.InDelta(t, c.limit, received, 1<<20, name)
	}
}

func TestReadBodyRefusesWhatWouldDecodeIntoTooMuch(t *testing.T) {
	_, _, err := readBody(strings.NewReader("["+strings.Repeat("{},", maxValues+1)+"{}]"), -1)
	assert.ErrorIs(t, err, errTooLarge)
}

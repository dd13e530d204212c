package transport

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func dropAll(body []byte, _ int) ([]byte, int) { return body[:0], 0 }

func TestReadBodyTrimsAsItReads(t *testing.T) {
	dropDashes := func(body []byte, from int) ([]byte, int) {
		body = append(body[:from], bytes.ReplaceAll(body[from:], []byte("-"), nil)...)
		return body, len(body)
	}
	got, received, err := readBody(iotest.OneByteReader(strings.NewReader("a--b-c")), -1, dropDashes)
	require.NoError(t, err)
	assert.Equal(t, "abc", string(got))
	assert.EqualValues(t, 6, received)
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
		trim  Trimmer
		limit int64
	}{
		"kept":    {nil, maxReplyBytes},
		"trimmed": {dropAll, maxReceivedBytes},
	} {
		_, received, err := readBody(&endless{text: filler}, -1, c.trim)
		assert.ErrorIs(t, err, errTooLarge, name)
		assert.InDelta(t, c.limit, received, 1<<20, name)
	}
}

func TestReadBodyRefusesWhatWouldDecodeIntoTooMuch(t *testing.T) {
	_, _, err := readBody(strings.NewReader("["+strings.Repeat("{},", maxValues+1)+"{}]"), -1, nil)
	assert.ErrorIs(t, err, errTooLarge)
}

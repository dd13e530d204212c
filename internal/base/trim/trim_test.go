package trim

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextUndoesWhatEditorsAdd(t *testing.T) {
	for _, text := range []string{
		"é 1", "é 1\n", "é 1\r\n", "\ufeffé 1", " \ufeff é 1\t\r\n", "\u00a0é 1\u00a0",
		"\xff\xfe\xe9\x00 \x001\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00 \x001",
		"\xff\xfe\xe9\x00 \x001\x00\n", "\xff\xfe\xff\xfe\xe9\x00 \x001\x00",
	} {
		assert.Equal(t, "é 1", Text(text), "%q", text)
	}
}

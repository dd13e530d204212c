// Package pasted undoes what editors, shells and Secrets add to a value.
package pasted

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// Clean returns s as UTF-8, without a byte order mark and without white space
// at its ends.
func Clean(s string) string {
	// Windows PowerShell redirects output as UTF-16.
	if rest, ok := strings.CutPrefix(s, "\xff\xfe"); ok {
		s = fromUTF16([]byte(rest), binary.LittleEndian)
	} else if rest, ok := strings.CutPrefix(s, "\xfe\xff"); ok {
		s = fromUTF16([]byte(rest), binary.BigEndian)
	}
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(s), "\ufeff"))
}

func fromUTF16(b []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = order.Uint16(b[2*i:])
	}
	return string(utf16.Decode(units))
}

// Package trim removes what editors, shells and Secrets add to a value.
package trim

import (
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns s as UTF-8, without a byte order mark and without white space at
// its ends. The mark may also announce UTF-16, which is how Windows PowerShell
// redirects output.
func Text(s string) string {
	// Decoding does not fail: it replaces what it cannot read.
	s, _, _ = transform.String(textunicode.BOMOverride(transform.Nop), s)
	// A conversion to UTF-16 can keep the old mark after the new one, and a shell that
	// appends a newline to UTF-16 leaves half a character.
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == unicode.ReplacementChar })
}

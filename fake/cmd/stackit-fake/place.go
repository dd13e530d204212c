package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A place is the path to a value in a JSON document. It is empty for the document itself.
type place jsontext.Pointer

func (p place) key(name string) place { return place(jsontext.Pointer(p).AppendToken(name)) }

func (p place) index(i int) place { return p.key(strconv.Itoa(i)) }

var withoutDelimiters = strings.NewReplacer("-", "", "_", "")

// folded is the same for all the spellings that the decoder takes for one key.
func (p place) folded() string { return strings.ToLower(withoutDelimiters.Replace(string(p))) }

// String returns a text such as projects[1].servers[0].network.
func (p place) String() string {
	var text strings.Builder
	for token := range jsontext.Pointer(p).Tokens() {
		_, err := strconv.ParseUint(token, 10, 64)
		switch {
		case err == nil:
			fmt.Fprintf(&text, "[%s]", token)
		case token == "" || strings.ContainsFunc(token, needsQuotes):
			fmt.Fprintf(&text, "[%q]", token)
		default:
			text.WriteString("." + token)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

func needsQuotes(r rune) bool { return r <= ' ' || r > '~' || r == '.' }

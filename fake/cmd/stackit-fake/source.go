package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxConfigBytes stops a wrong path, such as that of a disk image, from filling memory.
const maxConfigBytes = 16 << 20

// A place is the path to a value in a JSON document, such as projects[1].servers[0].network.
// It is empty for the document itself.
type place string

func (p place) key(name string) place {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '.' }) {
		return place(fmt.Sprintf("%s[%q]", p, name))
	}
	return place(strings.TrimPrefix(string(p)+"."+name, "."))
}

func (p place) index(i int) place { return place(fmt.Sprintf("%s[%d]", p, i)) }

// A source is the text of a file, which is kept to say where a mistake is.
type source struct {
	name string
	text []byte
	// offsets holds where in text each decoded value starts.
	offsets map[place]int
}

// readSource reads a file of UTF-8, or of UTF-16 with a byte order mark.
func readSource(name string) (*source, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // nothing was written
	// Unlike trim.Text, this keeps leading blank lines, which count in line numbers.
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfigBytes {
		return nil, fmt.Errorf("%s: the file is larger than %d MiB", name, maxConfigBytes>>20)
	}
	s := &source{name: name, text: text, offsets: map[place]int{}}
	// Package json would silently replace what it cannot read.
	if !utf8.Valid(text) {
		return nil, s.errorAt(bytes.IndexRune(text, utf8.RuneError), "", "not UTF-8; save the file as UTF-8")
	}
	return s, nil
}

// errorf returns an error about the value at a place.
func (s *source) errorf(at place, format string, args ...any) error {
	return s.errorAt(s.offsets[at], at, fmt.Sprintf(format, args...))
}

// errorAt returns an error of the form file:line:column: place: reason.
func (s *source) errorAt(offset int, at place, reason string) error {
	before := s.text[:offset]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	if at != "" {
		reason = string(at) + ": " + reason
	}
	return fmt.Errorf("%s:%d:%d: %s", s.name, line, column, reason)
}

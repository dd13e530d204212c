package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxConfigBytes stops a wrong path, such as that of a disk image, from filling memory.
const maxConfigBytes = 16 << 20

// allowHalfSurrogates replaces an escape such as \ud83d that lacks its other half, which version 1 has
// always accepted. Bytes that are not UTF-8 are refused before.
var allowHalfSurrogates = jsontext.AllowInvalidUTF8(true)

// A source is the text of a file, which is kept to say where a mistake is.
type source struct {
	name string
	text []byte
	// offsets holds where in text each value starts, by its folded place.
	offsets map[string]int64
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
	return &source{name: name, text: text, offsets: map[string]int64{}}, nil
}

// index checks the syntax, and records where each value is. It also refuses what no key takes.
func (s *source) index() error {
	if !utf8.Valid(s.text) {
		return s.errorAt(int64(bytes.IndexRune(s.text, utf8.RuneError)), "", "not UTF-8; save the file as UTF-8")
	}
	tokens := jsontext.NewDecoder(bytes.NewReader(s.text), allowHalfSurrogates)
	for {
		rest := bytes.TrimLeft(s.text[tokens.InputOffset():], " \t\r\n,:")
		start := int64(len(s.text) - len(rest))
		container, length := tokens.StackIndex(tokens.StackDepth())
		token, err := tokens.ReadToken()
		if err != nil {
			return s.syntaxError(err)
		}
		at := place(tokens.StackPointer())
		isKey := container == '{' && length%2 == 0
		switch {
		case token.Kind() == 'n':
			return s.errorAt(start, at, "null is not allowed; leave the key out")
		case token.Kind() == '0' && rest[0] == '-':
			return s.errorAt(start, at, "want a number that is not negative")
		case !isKey && token.Kind() != ']':
			s.offsets[at.folded()] = start
		}
		if tokens.StackDepth() == 0 {
			return nil
		}
	}
}

// quotedText is the part of a syntax error that repeats the file, which may be user data.
var quotedText = regexp.MustCompile(" ('.+?'|`.+`|\".+\")")

// syntaxError takes an error of package jsontext, or nil.
func (s *source) syntaxError(err error) error {
	mistake, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return s.errorAt(0, "", "not JSON: the file is empty")
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return s.errorAt(mistake.ByteOffset, place(mistake.JSONPointer), "duplicate key")
	}
	reason := quotedText.ReplaceAllString(mistake.Err.Error(), "")
	if strings.Contains(reason, "at start of") {
		reason += " (JSON has no comments, trailing commas or unquoted words)"
	}
	return s.errorAt(mistake.ByteOffset, "", "not JSON: "+reason)
}

func (s *source) has(at place) bool {
	_, ok := s.offsets[at.folded()]
	return ok
}

// errorf returns an error about the value at a place.
func (s *source) errorf(at place, format string, args ...any) error {
	return s.errorAt(s.offsets[at.folded()], at, fmt.Sprintf(format, args...))
}

// errorAt returns an error of the form file:line:column: place: reason.
func (s *source) errorAt(offset int64, at place, reason string) error {
	before := s.text[:offset]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	if at != "" {
		reason = at.String() + ": " + reason
	}
	return fmt.Errorf("%s:%d:%d: %s", s.name, line, column, reason)
}

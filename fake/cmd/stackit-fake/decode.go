package main

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// decode fills the struct that v points to. A key is the name of a field, in any letter case and with any
// dashes and underscores. An error names the place of the mistake, and never repeats a value.
func (s *source) decode(v any, options ...json.Options) error {
	options = append(options,
		allowHalfSurrogates,
		json.MatchCaseInsensitiveNames(true),
		json.WithUnmarshalers(json.UnmarshalFunc(unmarshalDuration)))
	err := json.Unmarshal(s.text, v, options...)
	mistake, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return s.syntaxError(err)
	}
	at := place(mistake.JSONPointer)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return s.errorAt(mistake.ByteOffset, at, unknownKey(keysOf(mistake.GoType)))
	case errors.Is(err, errNoKey):
		return s.errorf(at, "unknown key")
	}
	return s.errorf(at, "want %s", describe(mistake.GoType))
}

func unmarshalDuration(raw []byte, d *time.Duration) (err error) {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return errors.New("no string")
	}
	*d, err = time.ParseDuration(text)
	if err == nil && *d < 0 {
		return errors.New("negative")
	}
	return err
}

// noKey hides a field of an embedded struct, which the file sets in another way or not at all.
type noKey struct{}

var errNoKey = errors.New("no key")

func (*noKey) UnmarshalJSON([]byte) error { return errNoKey }

func unknownKey(known []string) string {
	return "unknown key; want one of " + strings.Join(known, ", ")
}

func keysOf(t reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(t) {
		isTiming := t == reflect.TypeFor[config]() && field.Type == reflect.TypeFor[time.Duration]()
		if !field.Anonymous && !isTiming && field.Type != reflect.TypeFor[noKey]() {
			keys = append(keys, keyOf(field))
		}
	}
	return keys
}

var leadingCapitals = regexp.MustCompile(`^[A-Z]+`)

// keyOf returns how the docs spell a field's key.
func keyOf(field reflect.StructField) string { return lowerLeadingCapitals(field.Name) }

func lowerLeadingCapitals(name string) string {
	return leadingCapitals.ReplaceAllStringFunc(name, strings.ToLower)
}

// describe says which JSON values are valid for a type.
func describe(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch reflect.Zero(t).Interface().(type) {
	case time.Duration:
		return `a duration such as "90s", not negative`
	case netip.Addr:
		return `an address such as "10.0.0.5"`
	case netip.Prefix:
		return `a prefix such as "10.0.0.0/24"`
	case resourceID:
		return wantUUID
	case profile:
		return wantProfile
	case bool:
		return "true or false"
	case uint16:
		return fmt.Sprintf("a whole number from 0 to %d", 1<<16-1)
	case int, uint64:
		return "a whole number, without quotes or a decimal point"
	case float64:
		return "a number, without quotes"
	}
	switch t.Kind() {
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a string"
	}
}

package main

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// quotedCharacter is the part of a syntax error that repeats the file, which may be user data.
var quotedCharacter = regexp.MustCompile(` '.+?'`)

// members returns the members of the document, which must be a well-formed JSON object.
func (s *source) members() (map[string]json.RawMessage, error) {
	var members map[string]json.RawMessage
	err := json.Unmarshal(s.text, &members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		reason := quotedCharacter.ReplaceAllString(syntax.Error(), "")
		if strings.Contains(reason, "looking for beginning") {
			reason += " (JSON has no comments, trailing commas or unquoted words)"
		}
		return nil, s.errorAt(max(0, int(syntax.Offset)-1), "", "not JSON: "+reason)
	}
	if err != nil {
		return nil, s.errorf("", "want an object")
	}
	return members, nil
}

// decode fills the struct that v points to. Unlike package json, it says where a mistake is,
// and refuses null, repeated keys, keys in the wrong case and negative numbers.
// Its errors never repeat a value.
func (s *source) decode(v any) error {
	return decoder{s, json.NewDecoder(bytes.NewReader(s.text))}.value("", reflect.ValueOf(v).Elem())
}

type decoder struct {
	*source
	tokens *json.Decoder
}

// offset returns where the next token starts.
func (d decoder) offset() int {
	return len(d.text) - len(bytes.TrimLeft(d.text[d.tokens.InputOffset():], " \t\r\n,:"))
}

func (d decoder) value(at place, v reflect.Value) error {
	d.offsets[at] = d.offset()
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
	switch {
	case v.Kind() == reflect.Slice:
		return d.array(at, v)
	case v.Kind() == reflect.Map, v.Kind() == reflect.Struct && !isText:
		return d.object(at, v)
	}
	var raw json.RawMessage
	if d.tokens.Decode(&raw) != nil || !setScalar(v, raw) {
		return d.errorf(at, "want %s", describe(v.Type()))
	}
	return nil
}

func (d decoder) array(at place, v reflect.Value) error {
	token, _ := d.tokens.Token()
	if token != json.Delim('[') {
		return d.errorf(at, "want an array")
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, 0)) // in a catalogue, empty differs from nil
	for i := 0; d.tokens.More(); i++ {
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := d.value(at.index(i), v.Index(i)); err != nil {
			return err
		}
	}
	_, err := d.tokens.Token()
	return err
}

func (d decoder) object(at place, v reflect.Value) error {
	token, _ := d.tokens.Token()
	if token != json.Delim('{') {
		return d.errorf(at, "want an object")
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	known := knownKeys(v.Type())
	for d.tokens.More() {
		start := d.offset()
		token, err := d.tokens.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		member := at.key(key)
		i := slices.Index(known, key)
		_, repeated := d.offsets[member]
		switch {
		case repeated:
			err = d.errorAt(start, member, "duplicate key")
		case known != nil && i < 0:
			err = d.errorAt(start, member, "unknown key; want one of "+strings.Join(known, ", "))
		case v.Kind() == reflect.Struct:
			err = d.value(member, v.Field(i))
		default:
			element := reflect.New(v.Type().Elem()).Elem()
			err = d.value(member, element)
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), element)
		}
		if err != nil {
			return err
		}
	}
	_, err := d.tokens.Token()
	return err
}

// A keyedMap is a map that takes only certain keys.
type keyedMap interface{ keys() []string }

// knownKeys returns the keys of a struct, in the order of its fields, or those of a
// [keyedMap]. It returns nil for any other map.
func knownKeys(t reflect.Type) (keys []string) {
	if m, ok := reflect.TypeAssert[keyedMap](reflect.Zero(t)); ok {
		return m.keys()
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			keys = append(keys, keyOf(field))
		}
	}
	return keys
}

// keyOf returns a field's json tag, or else its name with a lower-case first letter.
func keyOf(field reflect.StructField) string {
	return cmp.Or(field.Tag.Get("json"), strings.ToLower(field.Name[:1])+field.Name[1:])
}

// setScalar sets v to a JSON value, and reports whether that was valid for v's type.
func setScalar(v reflect.Value, raw json.RawMessage) bool {
	if string(raw) == "null" || raw[0] == '-' {
		return false
	}
	d, isDuration := reflect.TypeAssert[*time.Duration](v.Addr())
	if !isDuration {
		return json.Unmarshal(raw, v.Addr().Interface()) == nil && (v.Kind() != reflect.Struct || !v.IsZero())
	}
	var text string
	err := json.Unmarshal(raw, &text)
	if err == nil {
		*d, err = time.ParseDuration(text)
	}
	return err == nil && *d >= 0
}

// describe says which JSON values are valid for a scalar type.
func describe(t reflect.Type) string {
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
		return "a whole number, not negative, without quotes or a decimal point"
	case float64:
		return "a number, not negative, without quotes"
	}
	return "a string"
}

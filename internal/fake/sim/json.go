package sim

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"strings"
)

// Nullable is a request field for which null differs from absence.
type Nullable[T any] struct {
	Set   bool
	Value *T
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Nullable[T]) UnmarshalJSON(data []byte) error {
	n.Set = true
	return json.Unmarshal(data, &n.Value)
}

// assign sets *field to *given, unless given is nil.
func assign[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

func valueOr[T any](given *T, fallback T) T {
	assign(&fallback, given)
	return fallback
}

// extra holds the members of a JSON object for which its struct has no field.
type extra map[string]json.RawMessage

// unmarshalWithExtra decodes data into the struct *known, and the remainder into *rest.
func unmarshalWithExtra[T any](data []byte, known *T, rest *extra) error {
	if err := json.Unmarshal(data, known); err != nil {
		return err
	}
	if err := json.Unmarshal(data, rest); err != nil {
		return err
	}
	for field := range reflect.TypeFor[T]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(*rest, name)
	}
	return nil
}

// decodeExtra returns the members for which T has a field, and refuses one of another type.
func decodeExtra[T any](members extra) (decoded T, err error) {
	if len(members) == 0 {
		return decoded, nil
	}
	data, _ := json.Marshal(members) // They were read as JSON.
	err = json.Unmarshal(data, &decoded)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return decoded, invalid("%s cannot be this %s", wrong.Field, wrong.Value)
	}
	return decoded, err
}

// marshalWithExtra encodes the struct known and the members of rest as one object.
func marshalWithExtra[T any](known T, rest extra) ([]byte, error) {
	data, err := json.Marshal(known)
	if err != nil || len(rest) == 0 {
		return data, err
	}
	members := maps.Clone(rest)
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	return json.Marshal(members)
}

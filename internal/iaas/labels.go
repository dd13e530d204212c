package iaas

import (
	"encoding/json"
	"strings"
)

// Labels are a resource's labels as read. They decode themselves because the
// general decoder's allocations for them would be half of all those of a list.
type Labels map[string]string

// UnmarshalJSON implements json.Unmarshaler. It leaves out values that are not
// strings, which can match nothing that is looked for.
func (l *Labels) UnmarshalJSON(data []byte) error {
	if plain, ok := plainLabels(string(data)); ok {
		*l = plain
		return nil
	}
	var values map[string]any
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	*l = make(Labels, len(values))
	for key, value := range values {
		if text, ok := value.(string); ok {
			(*l)[key] = text
		}
	}
	return nil
}

// plainLabels reads valid JSON if it is an object of ASCII strings without
// escapes. Then quotes alone delimit the keys and values.
func plainLabels(text string) (Labels, bool) {
	if !strings.HasPrefix(text, "{") || strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r > '~' }) {
		return nil, false
	}
	labels := make(Labels, strings.Count(text, `"`)/4)
	for {
		_, rest, more := strings.Cut(text, `"`)
		if !more {
			return labels, true
		}
		key, rest, _ := strings.Cut(rest, `"`)
		colon, rest, _ := strings.Cut(rest, `"`)
		if strings.TrimSpace(colon) != ":" {
			return nil, false
		}
		labels[key], text, _ = strings.Cut(rest, `"`)
	}
}

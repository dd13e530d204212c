package iaas

import (
	"encoding/json"
)

// Labels are a resource's labels as read.
type Labels map[string]string

// UnmarshalJSON implements json.Unmarshaler. It leaves out values that are not
// strings: they can match no filter, and must not make a whole list unreadable.
func (l *Labels) UnmarshalJSON(data []byte) error {
	var values map[string]any
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	*l = make(Labels, len(values))
	for key, value := range values {
		text, ok := value.(string)
		if ok {
			(*l)[key] = text
		}
	}
	return nil
}

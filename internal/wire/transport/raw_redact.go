package transport

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
)

// redactReply returns a reply's message without the request's token and secrets. All of a Raw's
// body is secret, apart from the names of its fields, without which a refusal could not be understood.
func (r Request) redactReply(message string) string {
	secrets := append([]string{r.token}, r.Secrets...)
	if r.raw == nil || len(r.Body) == 0 {
		return redact(message, secrets...)
	}
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.UseNumber()
	var body any
	_ = decoder.Decode(&body) // A Raw's body is JSON.
	values := valuesIn(body, nil)
	message = redact(message, slices.Concat(secrets, values, []string{string(r.Body)})...)
	return removeShortValues(message, values)
}

// valuesIn appends to found each string and number of a decoded JSON value. A string in base64, such
// as user data, is also given decoded.
func valuesIn(value any, found []string) []string {
	switch value := value.(type) {
	case json.Number:
		found = append(found, value.String())
	case string:
		found = append(found, value)
		decoded, err := base64.StdEncoding.DecodeString(value)
		if err == nil && len(decoded) >= minSecretBytes {
			found = append(found, string(decoded))
		}
	case []any:
		for _, item := range value {
			found = valuesIn(item, found)
		}
	case map[string]any:
		for _, member := range value {
			found = valuesIn(member, found)
		}
	}
	return found
}

// removeShortValues removes the values that are too short for [redact], wherever they are not part
// of a longer word.
func removeShortValues(message string, values []string) string {
	isValue := map[string]bool{}
	for _, value := range values {
		isValue[value] = true
	}
	lengthAt := func(start int) int {
		for end := min(len(message), start+minSecretBytes-1); end > start; end-- {
			if isValue[message[start:end]] && !isWordByte(message, start-1) && !isWordByte(message, end) {
				return end - start
			}
		}
		return 0
	}
	var out strings.Builder
	for i := 0; i < len(message); {
		length := lengthAt(i)
		if length > 0 {
			out.WriteString(redacted)
		} else {
			out.WriteByte(message[i])
		}
		i += max(1, length)
	}
	return out.String()
}

// isWordByte reports whether text has an ASCII letter or digit at i.
func isWordByte(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

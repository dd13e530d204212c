package transport

import (
	"encoding/json"
	"net/url"
	"strings"
)

// maxDescribedBytes keeps an error within what a status condition or a log line can hold.
const maxDescribedBytes = 4 << 10

// describeWrite says what a read-only client would have sent, without its secrets.
func describeWrite(req Request) string {
	text := req.Name + ": " + req.Method
	u, err := url.Parse(req.URL)
	if err == nil {
		text += " " + u.RequestURI()
	}
	var fields map[string]json.RawMessage
	if req.raw != nil || json.Unmarshal(req.Body, &fields) != nil {
		return text
	}
	for _, path := range req.SecretFields {
		redactField(fields, path)
	}
	body, _ := json.Marshal(fields) // It has just been decoded.
	if len(body) > maxDescribedBytes {
		return text + " " + strings.ToValidUTF8(string(body[:maxDescribedBytes]), "") + "…"
	}
	return text + " " + string(body)
}

// redactField replaces the value at a path such as "a.b", if there is one.
func redactField(fields map[string]json.RawMessage, path string) {
	name, rest, nested := strings.Cut(path, ".")
	var inner map[string]json.RawMessage
	switch {
	case fields[name] == nil:
	case !nested:
		fields[name] = json.RawMessage(`"` + redacted + `"`)
	case json.Unmarshal(fields[name], &inner) == nil:
		redactField(inner, rest)
		fields[name], _ = json.Marshal(inner) // It has just been decoded.
	}
}

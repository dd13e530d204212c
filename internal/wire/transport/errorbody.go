package transport

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A bodyFormat says who can have written the body of an error reply.
type bodyFormat int

const (
	// The zero value is a web page, an empty or binary body, or broken JSON. It
	// gives no reason: a page changes with each request, and may repeat it.
	_ bodyFormat = iota
	// plainText comes from a proxy, or from the API when it refuses a token.
	plainText
	// otherJSON is a JSON object in another format than the service's own, as the
	// gateway in front of the APIs writes it.
	otherJSON
	// serviceJSON is the error format of the service that was called.
	serviceJSON
)

// An errorBody is what the body of an error reply says.
type errorBody struct {
	format bodyFormat
	// reason is the body's explanation. It is neither shortened nor redacted yet.
	reason string
}

func parseErrorBody(service Service, body []byte) errorBody {
	body = bytes.TrimSpace(body)
	var object map[string]any
	if json.Unmarshal(body, &object) == nil && object != nil {
		parsed := errorBody{format: otherJSON, reason: strings.Join(reasonsIn(object, nil), ": ")}
		if hasServiceFormat(service, object) {
			parsed.format = serviceJSON
		}
		return parsed
	}
	isMarkup := bytes.IndexAny(body, "<{") == 0
	if len(body) == 0 || isMarkup || !strings.HasPrefix(http.DetectContentType(body), "text/plain") {
		return errorBody{}
	}
	return errorBody{format: plainText, reason: string(body)}
}

func hasServiceFormat(service Service, object map[string]any) bool {
	_, hasCode := object["code"].(float64)
	hasText := func(key string) bool {
		text, _ := object[key].(string)
		return text != ""
	}
	switch service {
	case IaaS:
		return hasCode && hasText("msg")
	case LoadBalancer:
		return hasCode && hasText("message")
	}
	return hasText("error")
}

// reasonKeys are the members under which the APIs, their gateway, OAuth and
// problem details (RFC 9457) explain an error, in the order in which they are shown.
var reasonKeys = []string{
	"msg", "error", "title", "message", "errorMessage", "error_description", "description", "detail", "reason",
	"errors", "details", "fieldViolations",
}

// reasonsIn appends to found the explanations in a decoded JSON value, each once.
func reasonsIn(value any, found []string) []string {
	switch value := value.(type) {
	case string:
		if value != "" && !slices.Contains(found, value) {
			found = append(found, value)
		}
	case []any:
		for _, item := range value {
			found = reasonsIn(item, found)
		}
	case map[string]any:
		for _, key := range reasonKeys {
			found = reasonsIn(value[key], found)
		}
		// OpenStack wraps an error in an object that is named after its type.
		for wrapped := range maps.Values(value) {
			_, isObject := wrapped.(map[string]any)
			if isObject && len(value) == 1 && len(found) == 0 {
				found = reasonsIn(wrapped, found)
			}
		}
	}
	return found
}

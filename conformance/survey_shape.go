package conformance

import (
	"encoding"
	"encoding/json"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// A finding is one way in which a field of real replies is unlike the fake's.
type finding struct {
	// Field is a path of field names, such as "server.nics[].ipv4".
	Field   string `json:"field"`
	Problem string `json:"problem"`
}

var (
	// fieldName and stateName are what the API's own words look like. Anything else may be a user's.
	fieldName = regexp.MustCompile(`^[a-z][A-Za-z0-9]{0,49}$`)
	stateName = regexp.MustCompile(`^([A-Z][A-Z_-]{0,49}|[a-z]{1,20})$`)

	textUnmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()

	// listFields are the fields in which a reply holds a list of resources.
	listFields = []string{"items", "loadBalancers", "credentials"}
)

// compareShape reports how a JSON value differs from what the fake encodes from a Go type. It does
// not look into a field that the fake lacks, nor at the keys of a map: those may be a user's.
func compareShape(path string, raw json.RawMessage, t reflect.Type, report func(finding)) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	isText := reflect.PointerTo(t).Implements(textUnmarshaler)
	switch {
	case t == reflect.TypeFor[json.RawMessage]():
	case jsonType(raw) == "null":
		report(finding{path, "the fake never sends null"})
	case t.Kind() == reflect.Struct && !isText && json.Unmarshal(raw, &fields) == nil:
		compareFields(path, fields, t, report)
	case t.Kind() == reflect.Map && json.Unmarshal(raw, &fields) == nil:
		for _, value := range fields {
			compareShape(path+"{}", value, t.Elem(), report)
		}
	case t.Kind() == reflect.Slice && json.Unmarshal(raw, &items) == nil:
		for _, item := range items {
			compareShape(path+"[]", item, t.Elem(), report)
		}
	case json.Unmarshal(raw, reflect.New(t).Interface()) != nil:
		report(finding{path, "the fake never sends such " + jsonType(raw)})
	case strings.HasSuffix(path, ".allowedAddresses[]"):
		var text string
		_ = json.Unmarshal(raw, &text) // The case above has shown that it is a string.
		if _, err := sim.ParseAllowedAddress(text); err != nil {
			report(finding{path, "the fake never sends such a string"})
		}
	case sim.States[path] != nil:
		state := strings.Trim(string(raw), `"`)
		if !stateName.MatchString(state) {
			report(finding{path, "the fake never sends such a string"})
		} else if !slices.Contains(sim.States[path], state) {
			report(finding{path, "the fake never sends " + state})
		}
	}
}

func compareFields(path string, fields map[string]json.RawMessage, t reflect.Type, report func(finding)) {
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		raw, isSent := fields[name]
		var items []json.RawMessage
		delete(fields, name)
		switch {
		case name == "" || name == "-":
		case !isSent && options == "":
			report(finding{path + "." + name, "it is missing, and the fake always sends it"})
		case !isSent:
		case string(raw) == `""` && options == "omitzero" && f.Type == reflect.TypeFor[netip.Addr]():
			report(finding{path + "." + name, "it is empty, and the fake leaves it out instead"})
		case slices.Contains(listFields, name) && json.Unmarshal(raw, &items) == nil:
			// A resource has the same path in a list as on its own.
			for _, item := range items {
				compareShape(path, item, f.Type.Elem(), report)
			}
		default:
			compareShape(path+"."+name, raw, f.Type, report)
		}
	}
	for name, raw := range fields {
		if !fieldName.MatchString(name) {
			name = "(an odd name)"
		}
		report(finding{path + "." + name, "the fake lacks this field, which is " + jsonType(raw)})
	}
}

func jsonType(raw json.RawMessage) string {
	var value any
	if json.Unmarshal(raw, &value) != nil {
		return "text that is not JSON"
	}
	switch value.(type) {
	case nil:
		return "null"
	case object:
		return "an object"
	case []any:
		return "a list"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	}
	return "a number"
}

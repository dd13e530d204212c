package speccheck

import (
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// A fieldSet maps the path of each field that has no fields of its own, such as
// "listeners[].port", to its schema.
type fieldSet map[string]*openapi3.Schema

// fieldsOf returns what one side of an operation can hold: a request no read-only
// field, and a reply no write-only one.
func fieldsOf(op *openapi3.Operation, s side) fieldSet {
	var content openapi3.Content
	switch {
	case s == reply:
		content = op.Responses.Status(http.StatusOK).Value.Content
	case op.RequestBody != nil:
		content = op.RequestBody.Value.Content
	}
	fields := fieldSet{}
	media := content["application/json"]
	if media != nil {
		fields.collect(s, "", media.Schema.Value)
	}
	return fields
}

func (f fieldSet) collect(s side, path string, schema *openapi3.Schema) {
	parts := slices.Concat(schema.AllOf, schema.OneOf, schema.AnyOf)
	switch {
	case s == request && schema.ReadOnly, s == reply && schema.WriteOnly:
	case schema.Items != nil:
		f.collect(s, path+"[]", schema.Items.Value)
	case len(parts)+len(schema.Properties) == 0:
		f[strings.TrimPrefix(path, ".")] = schema
	default:
		for _, part := range parts {
			f.collect(s, path, part.Value)
		}
		for name, property := range schema.Properties {
			f.collect(s, path+"."+name, property.Value)
		}
	}
}

// valuesAt returns the values of a field in a decoded body. A path with "[]" has
// one for each item. Null counts as absent.
func valuesAt(body any, path string) []any {
	values := []any{body}
	for step := range strings.SplitSeq(path, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		var next []any
		for _, value := range values {
			object, _ := value.(map[string]any)
			items, ok := object[name].([]any)
			if ok && isList {
				next = append(next, items...)
			} else if object[name] != nil {
				next = append(next, object[name])
			}
		}
		values = next
	}
	return values
}

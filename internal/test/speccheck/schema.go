package speccheck

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// checkValue applies a schema, and then the rules that schema validation leaves
// out. Problems name a field by its path, with "[]" for any index.
func checkValue(s side, schema *openapi3.Schema, value any) []string {
	w := walk{side: s}
	w.explain("", w.validate(schema, value))
	w.visit("", []*openapi3.Schema{schema}, value)
	slices.Sort(w.problems)
	return slices.Compact(w.problems)
}

type walk struct {
	side     side
	problems []string
}

func (w *walk) add(path, format string, args ...any) {
	w.problems = append(w.problems, strings.TrimPrefix(path+": ", ".")+fmt.Sprintf(format, args...))
}

// validate leaves read-only and write-only fields to visit, which names them.
func (w *walk) validate(schema *openapi3.Schema, value any) error {
	direction := openapi3.VisitAsRequest()
	if w.side == reply {
		direction = openapi3.VisitAsResponse()
	}
	return schema.VisitJSON(value, direction, openapi3.MultiErrors(), openapi3.DisableReadOnlyValidation(), openapi3.DisableWriteOnlyValidation())
}

// explain adds the innermost causes of a validation error.
func (w *walk) explain(path string, err error) {
	//nolint:errorlint // Each level adds to the path, so errors.As must not skip any.
	switch err := err.(type) {
	case nil:
	case openapi3.MultiError:
		for _, one := range err {
			w.explain(path, one)
		}
	case *openapi3.SchemaError:
		for _, step := range err.JSONPointer() {
			if strings.Trim(step, "0123456789") == "" {
				path += "[]"
			} else {
				path += "." + step
			}
		}
		if err.SchemaField == "allOf" && err.Origin != nil {
			w.explain(path, err.Origin)
		} else {
			w.add(path, "fails %q", err.SchemaField)
		}
	default:
		cause := errors.Unwrap(err)
		if cause != nil {
			w.explain(path, cause)
		} else {
			w.add(path, "fails its schema")
		}
	}
}

// flatten returns the schemas with all that they are composed of. Of
// alternatives, it takes those that the value matches.
func (w *walk) flatten(schemas []*openapi3.Schema, value any) (all []*openapi3.Schema) {
	for _, schema := range schemas {
		var parts []*openapi3.Schema
		for _, part := range schema.AllOf {
			parts = append(parts, part.Value)
		}
		for _, part := range slices.Concat(schema.OneOf, schema.AnyOf) {
			if w.validate(part.Value, value) == nil {
				parts = append(parts, part.Value)
			}
		}
		all = slices.Concat(all, []*openapi3.Schema{schema}, w.flatten(parts, value))
	}
	return all
}

func (w *walk) visit(path string, schemas []*openapi3.Schema, value any) {
	schemas = w.flatten(schemas, value)
	for _, schema := range schemas {
		if w.side == request && schema.ReadOnly {
			w.add(path, "is read-only")
			return
		}
		if w.side == reply && schema.WriteOnly {
			w.add(path, "is write-only")
			return
		}
	}
	switch value := value.(type) {
	case map[string]any:
		w.visitObject(path, schemas, value)
	case []any:
		var items []*openapi3.Schema
		for _, schema := range schemas {
			if schema.Items != nil {
				items = append(items, schema.Items.Value)
			}
		}
		for _, item := range value {
			w.visit(path+"[]", items, item)
		}
	}
}

func (w *walk) visitObject(path string, schemas []*openapi3.Schema, object map[string]any) {
	if strings.HasSuffix(path, ".labels") {
		w.visitLabels(path, object)
		return
	}
	// An object that declares no field is a map, and accepts any key.
	if !slices.ContainsFunc(schemas, func(s *openapi3.Schema) bool { return len(s.Properties) > 0 }) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		var declared []*openapi3.Schema
		for _, schema := range schemas {
			property := schema.Properties[name]
			if property != nil {
				declared = append(declared, property.Value)
			}
		}
		if len(declared) == 0 {
			w.add(path+"."+name, "is unknown")
		} else {
			w.visit(path+"."+name, declared, object[name])
		}
	}
}

// labelText is the rule for a label's key, and for a value that is not empty.
// Both files give it only in prose.
var labelText = regexp.MustCompile(`^[[:alnum:]]([[:alnum:]_.-]{0,61}[[:alnum:]])?$`)

func (w *walk) visitLabels(path string, labels map[string]any) {
	for key, value := range labels {
		switch {
		case !labelText.MatchString(strings.ReplaceAll(key, "/", ".")), w.side == request && strings.HasPrefix(key, "stackit-"):
			w.add(path, "has the bad key %q", key)
		case strings.Contains(key, "/"):
			w.add(path, "has a key with a slash")
		}
		removes := value == nil && w.side == request
		text, ok := value.(string)
		if !removes && (!ok || text != "" && !labelText.MatchString(text)) {
			w.add(path, "has a bad value for %q", key)
		}
	}
}

package speccheck

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
)

// A sample is a write, with what a read of its resource returned.
type sample struct {
	write, read *openapi3.Operation
	// within is the prefix of the written fields in the read's reply.
	within string
	// before is nil for a create.
	sent, before, after any
}

// gaps returns what the samples fail to show, keyed by operation and field. Each
// field that a write can set and its read can carry must come back as it was sent.
// Each other field of the read is one that the cloud fills in, and must appear.
func gaps(samples []sample) map[string]string {
	found := map[string]string{}
	byWrite := map[string][]sample{}
	settable := map[string]bool{}
	for _, s := range samples {
		byWrite[s.write.OperationID] = append(byWrite[s.write.OperationID], s)
	}
	for operation, group := range byWrite {
		first := group[0]
		readable := fieldsOf(first.read, reply)
		for path, schema := range fieldsOf(first.write, request) {
			if readable[first.within+path] == nil {
				continue
			}
			settable[first.read.OperationID+" "+first.within+path] = true
			problem := checkEcho(group, path, schema)
			if problem != "" {
				found[operation+" "+path] = problem
			}
		}
	}
	for _, s := range samples {
		for path := range fieldsOf(s.read, reply) {
			key := s.read.OperationID + " " + path
			shows := func(other sample) bool { return other.read == s.read && len(valuesAt(other.after, path)) > 0 }
			if !settable[key] && !slices.ContainsFunc(samples, shows) {
				found[key] = "no reply has it"
			}
		}
	}
	return found
}

// checkEcho returns why the samples of one write do not show that a field is
// echoed, or "".
func checkEcho(samples []sample, path string, schema *openapi3.Schema) string {
	shown := map[string]bool{}
	needed := 1
	for _, s := range samples {
		sent := valuesAt(s.sent, path)
		got := valuesAt(s.after, s.within+path)
		switch {
		case len(sent) == 0:
		case !reflect.DeepEqual(sent, got):
			return fmt.Sprintf("%v was sent, and %v came back", sent, got)
		case s.before == nil && schema.Type.Is(openapi3.TypeBoolean):
			// One of the two values is the default, which would come back anyway.
			shown[fmt.Sprint(sent)] = true
			needed = 2
		case !reflect.DeepEqual(sent, valuesAt(s.before, s.within+path)):
			shown[fmt.Sprint(sent)] = true
		}
	}
	if len(shown) < needed {
		return "no sample changes it, or sends both values of a boolean in a create"
	}
	return ""
}

// unexplained reports each gap that has no reason, and each reason that has no gap.
func unexplained(gaps, reasons map[string]string) (problems []string) {
	for _, field := range slices.Sorted(maps.Keys(gaps)) {
		if reasons[field] == "" {
			problems = append(problems, field+": "+gaps[field])
		}
	}
	for _, field := range slices.Sorted(maps.Keys(reasons)) {
		if gaps[field] == "" {
			problems = append(problems, field+": is listed as left out, but is not")
		}
	}
	return problems
}

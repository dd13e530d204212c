package profile

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/stackit-machinery/machinery/internal/base/trim"
)

// A Profile is what a report says about its backend. Its keys and values have not
// been checked.
type Profile struct {
	// Timings are durations as text.
	Timings map[string]string
	// Readings are the values of the fake's switches.
	Readings map[string]any
}

type testCase struct{ Name, Verdict, Backend, Note string }

// Parse returns the profile in a report of any version up to [Version].
func Parse(data []byte) (Profile, error) {
	text := trim.Text(string(data))
	if text == "" {
		return Profile{}, errors.New("the report is empty")
	}
	// The version comes first, because a later one may give the other fields new types.
	head := struct{ Version int }{Version: 1}
	if err := decode(text, &head); err != nil {
		return Profile{}, err
	}
	if head.Version < 1 || head.Version > Version {
		return Profile{}, fmt.Errorf("the report has format version %d, and this release reads versions 1 to %d", head.Version, Version)
	}

	var report struct {
		Timings  map[string]string
		Readings map[string]any
		Run      *string
		Cases    []testCase
		Error    string
	}
	if err := decode(text, &report); err != nil {
		return Profile{}, err
	}
	p := Profile{report.Timings, report.Readings}
	if head.Version == 1 {
		answers := map[string]string{}
		for _, c := range report.Cases {
			answers[c.Name] = c.Backend
		}
		p = Profile{version1Timings(report.Cases), Readings(answers)}
	}
	switch {
	case report.Run == nil:
		return Profile{}, errors.New(`not a conformance report: it has no "run"`)
	case len(p.Timings)+len(p.Readings) > 0:
		return p, nil
	case report.Error != "":
		return Profile{}, fmt.Errorf("the report shows no timing or reading, and its run failed with %.200q", report.Error)
	}
	return Profile{}, errors.New("the report shows no timing or reading: its run included none of the probes for them")
}

// decode is json.Unmarshal with errors that name a line, and no Go type.
func decode(text string, v any) error {
	line := func(offset int64) int { return 1 + strings.Count(text[:offset], "\n") }
	err := json.Unmarshal([]byte(text), v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: not JSON: %w", line(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errors.New("not a conformance report: want a JSON object")
		}
		want := map[reflect.Kind]string{
			reflect.Int: "a whole number", reflect.String: "a string", reflect.Slice: "an array", reflect.Map: "an object", reflect.Struct: "an object",
		}[wrong.Type.Kind()]
		return fmt.Errorf("line %d: %s: want %s, not this %s", line(wrong.Offset), strings.ToLower(wrong.Field), want, wrong.Value)
	}
	return err
}

package check

import "regexp"

// A NameRule is one of the API's rules for a name.
type NameRule struct {
	pattern   *regexp.Regexp
	maxLength int
	// allows describes the pattern, for an error.
	allows string
}

// NewNameRule returns the rule that a name matches pattern, which allows describes
// in words, and has at most maxLength bytes.
func NewNameRule(pattern string, maxLength int, allows string) NameRule {
	return NameRule{pattern: regexp.MustCompile(pattern), maxLength: maxLength, allows: allows}
}

// GenericName is IaaS's rule for most names.
var GenericName = NewNameRule(`^[A-Za-z0-9]+(?:[ /._-]+[A-Za-z0-9]+)*$`, 127, `letters and digits, joined by spaces or any of "/._-"`)

// Accepts reports whether name keeps the rule.
func (r NameRule) Accepts(name string) bool {
	return len(name) <= r.maxLength && r.pattern.MatchString(name)
}

// Name checks a required name.
func (in *Input) Name(field, name string, rule NameRule) {
	if name == "" {
		in.Fail(field, "is required")
	}
	in.OptionalName(field, name, rule)
}

// OptionalName checks a name that may be empty.
func (in *Input) OptionalName(field, name string, rule NameRule) {
	if name != "" && !rule.Accepts(name) {
		in.Fail(field, "%s must be at most %d characters: %s", Quote(name), rule.maxLength, rule.allows)
	}
}

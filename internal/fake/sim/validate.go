package sim

import (
	"regexp"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Limits of the IaaS API.
const (
	maxName        = 127
	maxServerName  = 63
	maxDescription = 255
)

var (
	namePattern     = regexp.MustCompile(`^[[:alnum:]]([[:alnum:] /._-]*[[:alnum:]])?$`)
	hostNamePattern = regexp.MustCompile(`^[[:alnum:]]([[:alnum:]-]*[[:alnum:]])?(\.[[:alnum:]]([[:alnum:]-]*[[:alnum:]])?)*$`)
)

// isUUID reports whether s is a UUID in the only form that the API accepts:
// lower case with hyphens. uuid.Parse alone accepts other forms too.
func isUUID(s string) bool {
	id, err := uuid.Parse(s)
	return err == nil && id.String() == s
}

// The checks below accept a field that was left out.

func checkUUID(field, id string) error {
	if id != "" && !isUUID(id) {
		return invalid("%s: invalid uuid", field)
	}
	return nil
}

func checkName(field string, name *string) error {
	if name != nil && (len(*name) > maxName || !namePattern.MatchString(*name)) {
		return invalid("%s %q is not a valid name", field, *name)
	}
	return nil
}

func checkServerName(name *string) error {
	if name != nil && (len(*name) > maxServerName || !hostNamePattern.MatchString(*name)) {
		return invalid("name %q is not a host name of at most %d characters", *name, maxServerName)
	}
	return nil
}

func checkDescription(text *string) error {
	if text != nil && utf8.RuneCountInString(*text) > maxDescription {
		return invalid("description is longer than %d characters", maxDescription)
	}
	return nil
}

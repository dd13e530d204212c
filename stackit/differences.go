package stackit

import (
	"fmt"
	"strings"
)

// differences lists the fields in which a resource differs from its spec.
type differences []string

// compareField records a field that is set on both sides, to different values.
func compareField[T comparable](d *differences, field string, have, want T) {
	var unset T
	if have != unset && want != unset && have != want {
		*d = append(*d, fmt.Sprintf("%s is %v, not %v", field, have, want))
	}
}

// mismatch returns ErrSpecMismatch if compare finds a difference.
func mismatch[R resource](r R, compare func(R, *differences)) error {
	var d differences
	compare(r, &d)
	if len(d) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s: %s", ErrSpecMismatch, r.summary(), strings.Join(d, "; "))
}

// comparer adapts compare to the Compare field of an [engine.Spec].
func comparer[R resource](compare func(R, *differences)) func(R) error {
	return func(r R) error { return mismatch(r, compare) }
}

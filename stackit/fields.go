package stackit

import (
	"fmt"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// A Difference is a field of a spec that a resource does not meet. It holds no secret.
type Difference struct {
	// Field is the spec's field, such as "MachineType" or "BootVolume.SizeGB".
	Field string
	// Have describes the resource's value. It is empty if there is none.
	Have string
	// Want describes the spec's value.
	Want string
}

// A fate is what becomes of a field that a spec sets, if the resource exists.
type fate int

const (
	// fateSelects is for a field that says which resource is meant, or how to treat it.
	fateSelects fate = iota
	// fateApplied is for a field that is written to the resource.
	fateApplied
	// fateMismatch is for a field whose difference is ErrSpecMismatch.
	fateMismatch
	// fateUnknown is for a field that the API never reports.
	fateUnknown
)

// A fieldTable has a row for every field of a spec, compared with one resource. Each kind has one
// function that returns it, and Ensure, Satisfies, Update and DiffServer all follow from that.
type fieldTable []field

type field struct {
	name string
	fate fate
	comparison
	// apply adds the field to the write that is being prepared. Only fateApplied has it.
	apply func()
}

func selects(name string) field { return field{name: name, fate: fateSelects} }

func unknown(name string) field { return field{name: name, fate: fateUnknown} }

func mustMatch(name string, c comparison) field {
	return field{name: name, fate: fateMismatch, comparison: c}
}

func applied(name string, c comparison, apply func()) field {
	return field{name: name, fate: fateApplied, comparison: c, apply: apply}
}

// differences returns the fields that differ, whatever their fate.
func (t fieldTable) differences() (all []Difference) {
	for _, f := range t {
		if f.differs {
			all = append(all, Difference{Field: f.name, Have: f.have, Want: f.want})
		}
	}
	return all
}

// mismatch returns ErrSpecMismatch if a field differs that cannot be applied.
func (t fieldTable) mismatch(r resource) error {
	var mismatched fieldTable
	for _, f := range t {
		if f.differs && f.fate == fateMismatch {
			mismatched = append(mismatched, f)
		}
	}
	if len(mismatched) == 0 {
		return nil
	}
	summary := r.summary()
	if summary.Changing {
		return fmt.Errorf("%w: %s is %s, and its %s is not as the spec says yet", ErrNotReady, summary, summary.Status, mismatched[0].name)
	}
	return &mismatchError{resource: summary, differences: mismatched.differences()}
}

// apply prepares the write, and reports whether one is needed. After a mismatch nothing is written:
// the resource may not be the one that the caller means.
func (t fieldTable) apply(r resource) (needsWrite bool, _ error) {
	if err := t.mismatch(r); err != nil {
		return false, err
	}
	for _, f := range t {
		if f.differs {
			f.apply()
			needsWrite = true
		}
	}
	return needsWrite, nil
}

// A mismatchError is ErrSpecMismatch with its differences.
type mismatchError struct {
	resource    ledger.Summary
	differences []Difference
}

func (e *mismatchError) Error() string {
	texts := make([]string, len(e.differences))
	for i, d := range e.differences {
		have := d.Have
		if have == "" {
			have = "not set"
		}
		texts[i] = fmt.Sprintf("%s is %s, not %s", d.Field, have, d.Want)
	}
	return fmt.Sprintf("%s: %s: %s", ErrSpecMismatch, e.resource, strings.Join(texts, "; "))
}

func (e *mismatchError) Unwrap() error { return ErrSpecMismatch }

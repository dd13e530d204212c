package stackit

import (
	"fmt"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// A comparison is the result of comparing one field. The zero value is "no difference". A field that
// a spec leaves zero or nil never differs.
type comparison struct {
	differs    bool
	have, want string
}

// onlyIf returns no difference unless the field can be compared.
func (c comparison) onlyIf(isComparable bool) comparison {
	if !isComparable {
		return comparison{}
	}
	return c
}

func compareValue[T comparable](have, want T) comparison {
	var unset T
	if want == unset || have == want {
		return comparison{}
	}
	c := comparison{differs: true, want: fmt.Sprint(want)}
	if have != unset {
		c.have = fmt.Sprint(have)
	}
	return c
}

// compareReported is compareValue for a field that the API may leave out.
func compareReported[T comparable](have, want T) comparison {
	var unset T
	return compareValue(have, want).onlyIf(have != unset)
}

// compareFlag compares a flag that either side may leave unsaid.
func compareFlag(have, want *bool) comparison {
	if have == nil || want == nil || *have == *want {
		return comparison{}
	}
	return comparison{differs: true, have: fmt.Sprint(*have), want: fmt.Sprint(*want)}
}

// compareAdded finds a difference if have lacks a member of want.
func compareAdded[T comparable](have, want []T) comparison {
	if len(missing(have, want)) == 0 {
		return comparison{}
	}
	return comparison{differs: true, have: join(have), want: join(want)}
}

// compareSet finds a difference unless both have the same members, in any order.
func compareSet[T comparable](have, want []T) comparison {
	if len(missing(have, want)) == 0 && len(missing(want, have)) == 0 {
		return comparison{}
	}
	return comparison{differs: true, have: join(have), want: join(want)}
}

// compareLabels describes only the labels that differ.
func compareLabels(have, want Labels) comparison {
	if labels.Contain(have, want) {
		return comparison{}
	}
	wanted := labels.Missing(have, want)
	inTheirPlace := Labels{}
	for key := range wanted {
		value, ok := have[key]
		if ok {
			inTheirPlace[key] = value
		}
	}
	return comparison{differs: true, have: labels.String(inTheirPlace), want: labels.String(wanted)}
}

// differsIf is for a field whose values are too long, or too secret, to be described.
func differsIf(differs bool) comparison {
	return comparison{differs: differs, have: "another", want: "the spec's"}
}

func join[T any](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, ", ")
}

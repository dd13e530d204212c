// Package labels compares, indexes and checks sets of labels, as plain maps.
package labels

import (
	"maps"
	"slices"
	"strings"
)

// A Set is the labels of a resource, or those to look for.
type Set = map[string]string

// Contain reports whether have holds every label of want.
func Contain(have, want Set) bool {
	for key, value := range want {
		got, ok := have[key]
		if !ok || got != value {
			return false
		}
	}
	return true
}

// ShareKey reports whether a and b have a key in common, whatever its values.
func ShareKey(a, b Set) bool {
	for key := range b {
		_, ok := a[key]
		if ok {
			return true
		}
	}
	return false
}

// Missing returns the labels of want that have does not hold.
func Missing(have, want Set) Set {
	missing := Set{}
	for key, value := range want {
		got, ok := have[key]
		if !ok || got != value {
			missing[key] = value
		}
	}
	return missing
}

// Merge returns a new set, never nil, with the labels of both. Those of b win.
func Merge(a, b Set) Set {
	merged := make(Set, len(a)+len(b))
	maps.Copy(merged, a)
	maps.Copy(merged, b)
	return merged
}

// Common returns the labels that all the sets hold.
func Common(sets []Set) Set {
	if len(sets) == 0 {
		return nil
	}
	common := maps.Clone(sets[0])
	for _, set := range sets[1:] {
		maps.DeleteFunc(common, func(key, value string) bool {
			got, ok := set[key]
			return !ok || got != value
		})
	}
	return common
}

// String returns a text that is the same for equal sets, and differs for valid sets
// that differ.
func String(set Set) string {
	pairs := make([]string, 0, len(set))
	for key, value := range set {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}

// Selectable returns the labels of set that a selector can name. Its grammar has no escapes,
// and is known only for plain pairs.
func Selectable(set Set) Set {
	plain := maps.Clone(set)
	maps.DeleteFunc(plain, func(key, value string) bool { return !keyRule.Accepts(key) || !valueRule.Accepts(value) })
	return plain
}

// Selector returns a label selector for the [Selectable] labels. It matches at least what set
// matches, so the results must still be compared with set.
func Selector(set Set) string { return String(Selectable(set)) }

// ForBalancer returns set with its keys as a load balancer needs them: "." for "/".
func ForBalancer(set Set) Set {
	converted := make(Set, len(set))
	for key, value := range set {
		converted[balancerKey(key)] = value
	}
	return converted
}

// KeysForBalancer is [ForBalancer] for keys alone.
func KeysForBalancer(keys []string) (converted []string) {
	for _, key := range keys {
		converted = append(converted, balancerKey(key))
	}
	return converted
}

func balancerKey(key string) string { return strings.ReplaceAll(key, "/", ".") }

package stackit

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Labels are the key-value pairs on a resource. A key has 1 to 63 characters and
// a value 0 to 63: letters, digits and inner "-_.", and in a key also "/". Keys
// that begin with "stackit-" are the cloud's own.
//
// A spec has two sets. Its Identity names exactly one resource, is how that is
// found, and must not be empty. Its Labels only describe, and can change at any
// time. Labels that neither names are left as they are.
type Labels map[string]string

// has reports whether l holds every label of want.
func (l Labels) has(want Labels) bool {
	for key, value := range want {
		if got, ok := l[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// hasAnyKey reports whether l holds a key of other, with whatever value.
func (l Labels) hasAnyKey(other Labels) bool {
	for key := range other {
		if _, ok := l[key]; ok {
			return true
		}
	}
	return false
}

// lacking returns the labels of want that l does not hold.
func (l Labels) lacking(want Labels) Labels {
	lacking := Labels{}
	for key, value := range want {
		if got, ok := l[key]; !ok || got != value {
			lacking[key] = value
		}
	}
	return lacking
}

// with returns a new set that holds both.
func (l Labels) with(more Labels) Labels {
	all := make(Labels, len(l)+len(more))
	maps.Copy(all, l)
	maps.Copy(all, more)
	return all
}

// text is the same for equal sets, and differs for valid sets that differ.
func (l Labels) text() string {
	pairs := make([]string, 0, len(l))
	for key, value := range l {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}

// selector returns a label selector that matches at least what l does. The
// grammar has no escapes and is known only for plain pairs, so any other label
// is left out; results are always checked against l.
func (l Labels) selector() string {
	plain := maps.Clone(l)
	maps.DeleteFunc(plain, func(key, value string) bool { return !labelKey.accepts(key) || !labelValue.accepts(value) })
	return plain.text()
}

// sharedLabels returns the labels that all the sets hold.
func sharedLabels(sets []Labels) Labels {
	if len(sets) == 0 {
		return nil
	}
	shared := maps.Clone(sets[0])
	for _, set := range sets[1:] {
		maps.DeleteFunc(shared, func(key, value string) bool {
			got, ok := set[key]
			return !ok || got != value
		})
	}
	return shared
}

var (
	// labelKey allows "/", which IaaS accepts although its specification does not.
	labelKey = nameRule{
		regexp.MustCompile(`^[A-Za-z0-9]+(?:[/._-]+[A-Za-z0-9]+)*$`), 63,
		`letters and digits, joined by any of "/._-"`,
	}
	labelValue = nameRule{
		regexp.MustCompile(`^[A-Za-z0-9]+(?:[._-]+[A-Za-z0-9]+)*$`), 63,
		`letters and digits, joined by any of "._-"`,
	}
)

const reservedKeyPrefix = "stackit-"

// labels checks labels to look for.
func (k *check) labels(field string, labels Labels) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		k.name(field+" key", key, labelKey)
		k.optionalName(field+" value of "+quote(key), labels[key], labelValue)
	}
}

// selection checks labels that must narrow a search.
func (k *check) selection(field string, labels Labels) {
	if len(labels) == 0 {
		k.add(field, "must hold at least one label")
	}
	k.labels(field, labels)
}

// specLabels checks the two sets of a spec.
func (k *check) specLabels(identity, labels Labels) {
	k.selection("Identity", identity)
	k.labels("Labels", labels)
	for _, key := range slices.Sorted(maps.Keys(identity.with(labels))) {
		field := "Labels"
		id, inIdentity := identity[key]
		if value, ok := labels[key]; !ok {
			field = "Identity"
		} else if inIdentity && id != value {
			k.add(field, "%s has another value in Identity", quote(key))
		}
		if strings.HasPrefix(key, reservedKeyPrefix) {
			k.add(field, "key %s has the reserved prefix %q", quote(key), reservedKeyPrefix)
		}
	}
}

// maxBalancerLabels is the API's limit for a load balancer.
const maxBalancerLabels = 64

// onBalancer spells keys as a load balancer needs them, with "." for "/".
func (l Labels) onBalancer() Labels {
	spelled := make(Labels, len(l))
	for key, value := range l {
		spelled[balancerKey(key)] = value
	}
	return spelled
}

func balancerKey(key string) string { return strings.ReplaceAll(key, "/", ".") }

// balancerLabels returns labels.onBalancer, and checks that no two keys collapse.
func (k *check) balancerLabels(field string, labels Labels) Labels {
	origin := make(map[string]string, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if other, ok := origin[balancerKey(key)]; ok {
			k.add(field, "keys %s and %s would be one key on a load balancer", quote(other), quote(key))
		}
		origin[balancerKey(key)] = key
	}
	return labels.onBalancer()
}

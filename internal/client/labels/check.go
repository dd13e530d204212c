package labels

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/check"
)

var (
	// keyRule allows "/", which IaaS accepts although its specification does not.
	keyRule   = check.NewNameRule(`^[A-Za-z0-9]+(?:[/._-]+[A-Za-z0-9]+)*$`, 63, `letters and digits, joined by any of "/._-"`)
	valueRule = check.NewNameRule(`^[A-Za-z0-9]+(?:[._-]+[A-Za-z0-9]+)*$`, 63, `letters and digits, joined by any of "._-"`)
)

const reservedKeyPrefix = "stackit-"

// Check checks labels to look for.
func Check(in *check.Input, field string, set Set) {
	CheckKeys(in, field, set)
	for _, key := range slices.Sorted(maps.Keys(set)) {
		in.OptionalName(field+" value of "+check.Quote(key), set[key], valueRule)
	}
}

// CheckKeys is [Check] without the values.
func CheckKeys(in *check.Input, field string, set Set) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		in.Name(field+" key", key, keyRule)
	}
}

// CheckNotEmpty is [Check] for labels that must narrow a search.
func CheckNotEmpty(in *check.Input, field string, set Set) {
	if len(set) == 0 {
		in.Fail(field, "must hold at least one label")
	}
	Check(in, field, set)
}

// CheckSpec checks the fields Identity and Labels of a spec, which will be written. A spec whose
// resource is found by its name has no Identity.
func CheckSpec(in *check.Input, byName bool, identity, others Set) {
	if !byName {
		CheckNotEmpty(in, "Identity", identity)
	} else if len(identity) > 0 {
		in.Fail("Identity", "cannot be set together with IdentityByName")
	}
	Check(in, "Labels", others)
	for _, key := range slices.Sorted(maps.Keys(Merge(identity, others))) {
		field := "Labels"
		identityValue, inIdentity := identity[key]
		value, ok := others[key]
		if !ok {
			field = "Identity"
		} else if inIdentity && identityValue != value {
			in.Fail(field, "%s has another value in Identity", check.Quote(key))
		}
		checkNotReserved(in, field, key)
	}
}

// CheckForBalancer returns [ForBalancer], and checks that no two keys become one.
func CheckForBalancer(in *check.Input, field string, set Set) Set {
	original := make(map[string]string, len(set))
	for _, key := range slices.Sorted(maps.Keys(set)) {
		other, ok := original[balancerKey(key)]
		if ok {
			in.Fail(field, "keys %s and %s would be one key on a load balancer", check.Quote(other), check.Quote(key))
		}
		original[balancerKey(key)] = key
	}
	return ForBalancer(set)
}

// CheckEdit checks labels that will be written, and keys that will be removed.
func CheckEdit(in *check.Input, set Set, remove []string) {
	Check(in, "Set", set)
	for _, key := range slices.Sorted(maps.Keys(set)) {
		checkNotReserved(in, "Set", key)
	}
	for i, key := range remove {
		field := check.Item("Remove", i)
		in.Name(field, key, keyRule)
		checkNotReserved(in, field, key)
		_, isSet := set[key]
		if isSet {
			in.Fail(field, "%s is also in Set", check.Quote(key))
		}
	}
}

func checkNotReserved(in *check.Input, field, key string) {
	if strings.HasPrefix(key, reservedKeyPrefix) {
		in.Fail(field, "key %s has the reserved prefix %q", check.Quote(key), reservedKeyPrefix)
	}
}

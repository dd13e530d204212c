package stackit

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A ResourceKind is a type of resource.
type ResourceKind string

// The kinds of resource. A sweep deletes none of the last two.
const (
	KindLoadBalancer  ResourceKind = "load balancer"
	KindServer        ResourceKind = "server"
	KindPublicIP      ResourceKind = "public IP"
	KindNIC           ResourceKind = "NIC"
	KindVolume        ResourceKind = "volume"
	KindSecurityGroup ResourceKind = "security group"
	KindNetwork       ResourceKind = "network"

	KindKeyPair                ResourceKind = "key pair"
	KindLoadBalancerCredential ResourceKind = "load balancer credential"
)

// describe names one resource in an error, by a name or an ID from the caller.
func describe(k *kind.Kind, name string) string {
	return strings.TrimSpace(k.Name + " " + check.QuoteIfNeeded(name))
}

// Labels are the key-value pairs on a resource. A key has 1 to 63 characters and a
// value 0 to 63: letters, digits and inner "-_.", and in a key also "/". Keys that
// begin with "stackit-" are reserved for the cloud.
//
// A spec has two sets of labels, and a new resource gets both. Its Identity is how
// the resource is found again, so it must not be empty, must match exactly one
// resource, and must never change. Its Labels only describe the resource, and can
// change at any time. Labels that are in neither set are left as they are.
//
// For resources that other controllers made without labels, some specs have IdentityByName.
type Labels map[string]string

// A Change says what a call did to the cloud.
type Change int

// The changes. A call that fails returns Unchanged, whatever it had done by then.
const (
	Unchanged Change = iota
	Created
	Updated
)

// String returns "unchanged", "created" or "updated".
func (c Change) String() string {
	switch c {
	case Unchanged:
		return "unchanged"
	case Created:
		return "created"
	case Updated:
		return "updated"
	}
	return "Change(" + strconv.Itoa(int(c)) + ")"
}

// updatedIf returns the results of a call that does not create.
func updatedIf(wrote bool, err error) (Change, error) {
	if wrote && err == nil {
		return Updated, nil
	}
	return Unchanged, err
}

// changeOf returns the results of an Ensure method.
func changeOf[R any](ensured engine.Ensured[R], err error) (none R, _ Change, _ error) {
	switch {
	case errors.Is(err, ErrSpecMismatch):
		return ensured.Resource, Unchanged, err
	case err != nil:
		return none, Unchanged, err
	case ensured.Created:
		return ensured.Resource, Created, nil
	case ensured.Updated:
		return ensured.Resource, Updated, nil
	}
	return ensured.Resource, Unchanged, nil
}

// A Filter selects resources by all of the fields that are set. The empty Filter
// is [ErrInvalid], so that a variable left unset cannot select a whole project.
type Filter struct {
	// Labels must all be on a resource.
	Labels Labels
	// Name must match exactly.
	Name string
	// All allows the Filter to be otherwise empty.
	All bool
}

func (f Filter) check(in *check.Input) {
	if len(f.Labels) == 0 && f.Name == "" && !f.All {
		in.Fail("filter", "is empty; set All to list the whole project")
	}
	labels.Check(in, "Labels", f.Labels)
}

// A resource is a pointer to one of the exported resource types.
type resource interface{ summary() ledger.Summary }

// sorted returns ids in order, and does not change them.
func sorted(ids []string) []string {
	if slices.IsSorted(ids) {
		return ids
	}
	return slices.Sorted(slices.Values(ids))
}

// missing returns the members of want that are not in have.
func missing[T comparable](have, want []T) (absent []T) {
	for _, w := range want {
		if !slices.Contains(have, w) {
			absent = append(absent, w)
		}
	}
	return absent
}

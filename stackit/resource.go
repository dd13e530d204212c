package stackit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A ResourceKind is a type of resource.
type ResourceKind string

// The kinds of resource.
const (
	KindLoadBalancer  ResourceKind = "load balancer"
	KindServer        ResourceKind = "server"
	KindPublicIP      ResourceKind = "public IP"
	KindNIC           ResourceKind = "NIC"
	KindVolume        ResourceKind = "volume"
	KindSecurityGroup ResourceKind = "security group"
	KindNetwork       ResourceKind = "network"
)

// named describes one resource for an error, by a caller's name or ID.
func (kind ResourceKind) named(name string) string {
	if len(name) > maxShown || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		name = quote(name)
	}
	return strings.TrimSpace(string(kind) + " " + name)
}

// A Change says what a call did to the cloud.
type Change int

// The changes. A call that fails reports Unchanged, whatever it had done by then.
const (
	Unchanged Change = iota
	Created
	Updated
)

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

// changed is the result of a call that does not create.
func changed(wrote bool, err error) (Change, error) {
	if wrote && err == nil {
		return Updated, nil
	}
	return Unchanged, err
}

// A Filter selects resources by all of the fields that are set. The empty Filter
// is [ErrInvalid], so that a variable left unset cannot select a whole project.
type Filter struct {
	Labels Labels
	// Name must match exactly.
	Name string
	// All allows the Filter to be otherwise empty.
	All bool
}

func (f Filter) check(k *check) {
	if len(f.Labels) == 0 && f.Name == "" && !f.All {
		k.add("filter", "is empty; set All to list the whole project")
	}
	k.labels("Labels", f.Labels)
}

// A resource is a pointer to one of the exported resource types.
type resource interface{ summary() summary }

// A summary is what the routines for all kinds need to know of a resource.
type summary struct {
	id, name string
	// within is the network of a NIC.
	within string
	// labels is the resource's own map.
	labels             Labels
	createdAt          time.Time
	creating, deleting bool
}

func (s summary) String() string {
	if s.name == "" || s.name == s.id {
		return s.id
	}
	return s.name + " (" + s.id + ")"
}

// A collection is how the routines for all kinds reach one kind.
type collection[R resource] struct {
	*Client
	kind ResourceKind
	// within narrows a collection of NICs to one network.
	within string
	// list returns the resources that carry the labels.
	list func(context.Context, Labels) ([]R, error)
	get  func(ctx context.Context, id string) (R, error)
	// recall, if set, replaces get for a new resource that lists do not show yet.
	recall func(context.Context, summary) (R, error)
	label  func(context.Context, summary, Labels) error
	// remove starts a deletion. It may give ErrNotFound, which delete ignores.
	remove func(ctx context.Context, id string) error
}

// admit turns a listing into the resources that carry the labels, ordered by ID.
// The API's own filtering is never relied on.
func admit[W any, R resource](c *Client, kind ResourceKind, labels Labels, listed []W, convert func(*W) R) []R {
	admitted := make([]R, 0, len(listed))
	for i := range listed {
		if r := convert(&listed[i]); r.summary().labels.has(labels) {
			admitted = append(admitted, r)
		}
	}
	slices.SortFunc(admitted, compareIDs)
	admitted = slices.CompactFunc(admitted, func(a, b R) bool { return a.summary().id == b.summary().id })
	sighted(c, kind, admitted...)
	return admitted
}

func compareIDs[R resource](a, b R) int { return cmp.Compare(a.summary().id, b.summary().id) }

// labeller makes a collection's label from the API's update by ID.
func labeller(update func(ctx context.Context, id string, labels map[string]string) error) func(context.Context, summary, Labels) error {
	return func(ctx context.Context, s summary, labels Labels) error { return update(ctx, s.id, labels) }
}

// lister makes a collection's list from the API's list by selector.
func lister[W any, R resource](c *Client, kind ResourceKind, list func(context.Context, string) ([]W, error), convert func(*W) R) func(context.Context, Labels) ([]R, error) {
	return func(ctx context.Context, labels Labels) ([]R, error) {
		listed, err := list(ctx, labels.selector())
		if err != nil {
			return nil, err
		}
		return admit(c, kind, labels, listed, convert), nil
	}
}

// admitOne is admit for a read by ID.
func admitOne[W any, R resource](c *Client, kind ResourceKind, read *W, err error, convert func(*W) R) (r R, _ error) {
	if r, err = converted(read, err, convert); err == nil {
		sighted(c, kind, r)
	}
	return r, err
}

func converted[W any, R resource](reply *W, err error, convert func(*W) R) (none R, _ error) {
	if err != nil {
		return none, err
	}
	return convert(reply), nil
}

func keepNamed[R resource](resources []R, name string) []R {
	return slices.DeleteFunc(resources, func(r R) bool { return name != "" && r.summary().name != name })
}

// byID runs an exported method whose one argument is an ID.
func (k collection[R]) byID(ctx context.Context, op, id string, do func(context.Context, string) (R, error)) (r R, err error) {
	ctx, end := k.begin(ctx, op, k.kind.named(id))
	defer end(&err)
	var input check
	if k.kind == KindLoadBalancer {
		input.name("name", id, balancerName)
	} else {
		id = input.id("id", id)
	}
	if err := input.err(); err != nil {
		return r, err
	}
	return do(ctx, id)
}

// actByID is byID for a method without a result.
func (k collection[R]) actByID(ctx context.Context, op, id string, do func(context.Context, string) error) error {
	_, err := k.byID(ctx, op, id, func(ctx context.Context, id string) (none R, _ error) { return none, do(ctx, id) })
	return err
}

// byFilter runs an exported List method.
func (k collection[R]) byFilter(ctx context.Context, op string, filter Filter) (_ []R, err error) {
	ctx, end := k.begin(ctx, op, "")
	defer end(&err)
	var input check
	filter.check(&input)
	if k.kind == KindLoadBalancer {
		filter.Labels = input.balancerLabels("Labels", filter.Labels)
	}
	if err := input.err(); err != nil {
		return nil, err
	}
	listed, err := k.list(ctx, filter.Labels)
	return keepNamed(listed, filter.Name), err
}

// delete starts a deletion, and notes it in the memory of creates.
func (k collection[R]) delete(ctx context.Context, id string) error {
	if k.recall == nil && k.ledger.creates.anyLost(k.scope, k.kind) {
		// This may be the result of a create whose reply was lost. A sighting settles
		// that, and after the deletion there can be none. A kind with a recall is
		// left out, as a role may forbid its get.
		_, _ = k.get(ctx, id)
	}
	err := ignoreAbsent(k.remove(ctx, id))
	if err == nil {
		k.ledger.creates.deleted(subject{k.scope, k.kind, id})
	}
	return err
}

// unlessDeleting forgives the API's refusal to delete what it is already
// deleting, as after a first request whose reply was lost.
func unlessDeleting[R resource](ctx context.Context, id string, get func(context.Context, string) (R, error), refusal error) error {
	if !isAny(refusal, ErrConflict, ErrInvalid) {
		return refusal
	}
	if r, err := get(ctx, id); errors.Is(err, ErrNotFound) || err == nil && r.summary().deleting {
		return nil
	}
	return refusal
}

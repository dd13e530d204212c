package sim

import (
	"cmp"
	"slices"
	"time"
)

// resource is what all kinds have in common.
type resource struct {
	id, name string
	labels   Labels
	// seq orders a project's resources by creation.
	seq uint64

	created, updated time.Time
	// listedAt is when lists begin to show the resource.
	listedAt time.Time

	// internal marks a resource that the cloud created for its own use.
	internal bool
	deleting bool
	// epoch is incremented to cancel the steps that were scheduled before.
	epoch uint64
	// deletion is the progress of the request that began to delete the resource.
	deletion *progress
}

func (r *resource) base() *resource { return r }

// fillFact is for a kind of which the referee needs to know no more.
func (r *resource) fillFact(*Fact) bool { return true }

// cancelSteps cancels the steps that are scheduled for r, a deletion included.
func (r *resource) cancelSteps() {
	r.epoch++
	r.deleting = false
}

// beginDelete reports whether the caller should go on to delete r. A repeated
// request leaves the first one's schedule alone.
func (c *Cloud) beginDelete(r *resource) bool {
	c.trackDelete(r)
	if r.deleting && !c.direct {
		return false
	}
	r.cancelSteps()
	r.deleting = true
	r.updated = c.now
	return true
}

type row interface{ base() *resource }

// table holds the resources of one kind, indexed by ID and by label.
type table[T row] struct {
	kind    string
	byID    map[string]T
	byLabel map[label]map[string]T
}

func newTable[T row](kind string) table[T] {
	return table[T]{kind: kind, byID: map[string]T{}, byLabel: map[label]map[string]T{}}
}

// get looks up a resource whose ID is a UUID.
func (t *table[T]) get(id string) (T, error) {
	v, ok := t.byID[id]
	switch {
	case ok:
		return v, nil
	case !isUUID(id):
		return v, errInvalidUUID
	}
	return v, notFound(t.kind)
}

// getAll looks up the resources with these IDs, ignoring repeated IDs.
func (t *table[T]) getAll(ids []string) ([]T, error) {
	var all []T
	for i, id := range ids {
		v, err := t.get(id)
		if err != nil {
			return nil, err
		}
		if slices.Index(ids, id) == i {
			all = append(all, v)
		}
	}
	return all, nil
}

func (t *table[T]) has(id string) bool {
	_, ok := t.byID[id]
	return ok
}

func (t *table[T]) add(v T) {
	r := v.base()
	t.byID[r.id] = v
	for key, value := range r.labels {
		l := label{key, value}
		if t.byLabel[l] == nil {
			t.byLabel[l] = map[string]T{}
		}
		t.byLabel[l][r.id] = v
	}
}

func (t *table[T]) remove(v T) {
	r := v.base()
	delete(t.byID, r.id)
	for key, value := range r.labels {
		l := label{key, value}
		delete(t.byLabel[l], r.id)
		if len(t.byLabel[l]) == 0 {
			delete(t.byLabel, l)
		}
	}
}

func (t *table[T]) relabel(v T, labels Labels) {
	t.remove(v)
	v.base().labels = labels
	t.add(v)
}

// edit applies the part of a PATCH that all kinds share.
func (t *table[T]) edit(v T, name *string, labels LabelPatch, now time.Time) {
	r := v.base()
	assign(&r.name, name)
	t.relabel(v, labels.apply(r.labels))
	r.updated = now
}

// all returns every resource, oldest first.
func (t *table[T]) all() []T {
	return sorted(t.byID, func(*resource) bool { return true })
}

// list returns what a list request shows at the given time, oldest first. It
// looks only at the resources that carry the selector's rarest label.
func (t *table[T]) list(sel selector, now time.Time) []T {
	candidates := t.byID
	for _, l := range sel {
		with := t.byLabel[l]
		if len(with) < len(candidates) {
			candidates = with
		}
	}
	return sorted(candidates, func(r *resource) bool { return !now.Before(r.listedAt) && sel.matches(r.labels) })
}

func sorted[T row](from map[string]T, keep func(*resource) bool) []T {
	rows := make([]T, 0, len(from))
	for _, v := range from {
		if keep(v.base()) {
			rows = append(rows, v)
		}
	}
	slices.SortFunc(rows, func(a, b T) int { return cmp.Compare(a.base().seq, b.base().seq) })
	return rows
}

func idsOf[T row](rows []T) []string {
	return mapSlice(rows, func(v T) string { return v.base().id })
}

// viewOne looks up a resource and returns its wire form.
func viewOne[T row, V any](t *table[T], id string, view func(T) V) (V, error) {
	v, err := t.get(id)
	if err != nil {
		var none V
		return none, err
	}
	return view(v), nil
}

package conformance

import (
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

// cases returns the cases that are the same for every kind of IaaS resource.
func (k kind[S, R]) cases() []testCase {
	return []testCase{
		{name: k.name + "/life", run: k.lifecycle},
		{name: k.name + "/concurrent_ensures_make_one", run: k.concurrentEnsures},
		{name: k.name + "/duplicates_are_reported", run: k.duplicates},
		{name: k.name + "/absent", run: k.notFound},
		{name: k.name + "/bad_input", run: k.badInput},
	}
}

func (k kind[S, R]) reserve(t *scope, resources int64) {
	if k.isServer {
		t.reserveServers(resources)
	}
}

// settledLabels waits until the resource is ready, since a network may show new labels
// while it is still UPDATING.
func (k kind[S, R]) settledLabels(t *scope, id string) stackit.Labels {
	return k.fields(k.await(t, k.read(t, id))).labels
}

func (k kind[S, R]) lifecycle(t *scope) {
	if k.isServer {
		t.reserveBoot()
	}
	h := t.fields("one")
	h.labels = stackit.Labels{"role": "old", "kept": "yes", "empty": ""}
	id := k.fields(k.await(t, k.create(t, k.spec(t, h)))).id
	hasLabels := func(labels stackit.Labels) {
		assert.Subset(t, k.fields(k.read(t, id)).labels, labels)
	}
	hasLabels(h.identity)
	hasLabels(h.labels)
	assert.Equal(t, id, k.fields(k.read(t, strings.ToUpper(id)+"\n")).id, "an ID as people paste it")

	k.awaitListed(t, stackit.Filter{Labels: h.identity}, id)
	assert.Equal(t, id, k.fields(ensureUnchanged(t, k.ensureWith(t.freshClient), k.spec(t, h))).id, "another process adopts it")

	h.labels = stackit.Labels{"role": "new"}
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return changeOf(k.ensure(t.client, t.ctx, k.spec(t, h))) },
		func() bool { return k.settledLabels(t, id)["role"] == "new" })
	hasLabels(with(h.identity, "kept", "yes"))

	edit := stackit.LabelEdit{Set: stackit.Labels{"added": "yes"}, Remove: []string{"kept"}}
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return t.client.UpdateLabels(t.ctx, k.resourceKind, id, edit) },
		func() bool { return k.settledLabels(t, id)["kept"] == "" })
	hasLabels(with(h.identity, "added", "yes"))

	h.id = id
	assert.Equal(t, id, k.fields(ensureUnchanged(t, k.ensureWith(t.client), k.spec(t, h))).id)
	if k.isServer {
		t.stopsAndStarts(id)
	}
	k.remove(t, id)
	k.awaitListed(t, stackit.Filter{Labels: h.identity})
	_ = ensureFails(t, k.ensureWith(t.client), k.spec(t, h), k.errNotFound)
}

func (k kind[S, R]) concurrentEnsures(t *scope) {
	k.reserve(t, 1)
	spec := k.spec(t, t.fields("one"))
	var calls [5]struct {
		resource *R
		change   stackit.Change
		err      error
	}
	var wg sync.WaitGroup
	for i := range calls {
		wg.Go(func() { calls[i].resource, calls[i].change, calls[i].err = k.ensure(t.client, t.ctx, spec) })
	}
	wg.Wait()

	creates := 0
	for _, call := range calls {
		require.NoError(t, call.err)
		assert.Equal(t, k.fields(calls[0].resource).id, k.fields(call.resource).id)
		if call.change == stackit.Created {
			creates++
		}
	}
	assert.Equal(t, 1, creates, "calls that created it: none, if one create made several")
	k.awaitListed(t, stackit.Filter{Labels: t.labels()}, k.fields(calls[0].resource).id)
	k.awaitDeletable(t, calls[0].resource)
}

// awaitDeletable waits until a new resource can be deleted. A server always can.
func (k kind[S, R]) awaitDeletable(t *scope, r *R) {
	if !k.isServer {
		k.await(t, r)
	}
}

func (k kind[S, R]) duplicates(t *scope) {
	k.reserve(t, 2)
	first := k.create(t, k.spec(t, t.fields("a")))
	second := k.create(t, k.spec(t, t.fields("b")))
	k.awaitDeletable(t, first)
	k.awaitDeletable(t, second)
	a := k.fields(first)
	b := k.fields(second)

	k.awaitListed(t, stackit.Filter{Labels: t.labels()}, a.id, b.id)
	k.awaitListed(t, stackit.Filter{Labels: t.identity("b")}, b.id)
	if a.name == "" {
		assert.Empty(t, k.listed(t, stackit.Filter{Labels: t.labels(), Name: t.named("a")}))
	} else {
		k.awaitListed(t, stackit.Filter{Name: t.named("a")}, a.id)
	}

	err := ensureFails(t, k.ensureWith(t.client), k.spec(t, commonFields{name: t.named("a"), identity: t.labels()}), stackit.ErrAmbiguous)
	assert.ErrorContains(t, err, a.id)
	assert.ErrorContains(t, err, b.id)
}

func (k kind[S, R]) notFound(t *scope) {
	id := unusedID()
	t.fails(errOf(k.get(t.client, t.ctx, id)), k.errNotFound, stackit.ErrNotFound)
	k.deleteAgain(t, id)
	if k.waitReady != nil {
		t.fails(errOf(k.waitReady(t.client, t.ctx, id)), k.errNotFound)
		assert.NoError(t, k.waitDeleted(t.client, t.ctx, id))
	}
	assert.Empty(t, k.listed(t, stackit.Filter{Labels: stackit.Labels{runLabel: id}}))
}

func (k kind[S, R]) badInput(t *scope) {
	h := t.fields("one")
	h.id = "not-an-id"
	h.labels = stackit.Labels{"a,b": "c"}
	err := ensureFails(t, k.ensureWith(t.client), k.spec(t, h), stackit.ErrInvalid)
	assert.ErrorContains(t, err, "ID")
	assert.ErrorContains(t, err, "Labels")
	t.fails(errOf(k.list(t.client, t.ctx, stackit.Filter{})), stackit.ErrInvalid)
	t.writesNothing(func() { t.fails(k.delete(t.client, t.ctx, ""), stackit.ErrInvalid) })
}

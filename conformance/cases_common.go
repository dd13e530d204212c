package conformance

import (
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

// cases returns what must hold for every kind of IaaS resource alike.
func (k kind[S, R]) cases() []testCase {
	return []testCase{
		{name: k.name + "/life", run: k.life},
		{name: k.name + "/concurrent_ensures_make_one", run: k.concurrentEnsures},
		{name: k.name + "/duplicates_are_reported", run: k.duplicates},
		{name: k.name + "/absent", run: k.absence},
		{name: k.name + "/bad_input", run: k.badInput},
	}
}

func (k kind[S, R]) reserve(t *scope, resources int64) {
	if k.isServer {
		t.reserveServers(resources)
	}
}

func (k kind[S, R]) life(t *scope) {
	if k.isServer {
		t.reserveBoot()
	}
	h := t.header("one")
	h.labels = stackit.Labels{"role": "old", "kept": "yes", "empty": ""}
	id := k.header(k.await(t, k.create(t, k.spec(t, h)))).id
	carries := func(labels stackit.Labels) {
		assert.Subset(t, k.header(k.read(t, id)).labels, labels)
	}
	carries(h.identity)
	carries(h.labels)
	assert.Equal(t, id, k.header(k.read(t, strings.ToUpper(id)+"\n")).id, "an ID as people paste it")

	k.awaitListed(t, stackit.Filter{Labels: h.identity}, id)
	assert.Equal(t, id, k.header(adopt(t, k.by(t.stranger), k.spec(t, h))).id, "another process adopts it")

	h.labels = stackit.Labels{"role": "new"}
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return changeOf(k.ensure(t.client, t.ctx, k.spec(t, h))) },
		func() bool { return k.header(k.read(t, id)).labels["role"] == "new" })
	carries(with(h.identity, "kept", "yes"))

	h.id = id
	assert.Equal(t, id, k.header(adopt(t, k.by(t.client), k.spec(t, h))).id)
	k.remove(t, id)
	k.awaitListed(t, stackit.Filter{Labels: h.identity})
	_ = refuse(t, k.by(t.client), k.spec(t, h), k.absent)
}

func (k kind[S, R]) concurrentEnsures(t *scope) {
	k.reserve(t, 1)
	spec := k.spec(t, t.header("one"))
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
		assert.Equal(t, k.header(calls[0].resource).id, k.header(call.resource).id)
		if call.change == stackit.Created {
			creates++
		}
	}
	assert.Equal(t, 1, creates)
	k.awaitListed(t, stackit.Filter{Labels: t.labels()}, k.header(calls[0].resource).id)
	k.settle(t, calls[0].resource)
}

// settle waits until a new resource can be deleted. A server always can.
func (k kind[S, R]) settle(t *scope, r *R) {
	if !k.isServer {
		k.await(t, r)
	}
}

func (k kind[S, R]) duplicates(t *scope) {
	k.reserve(t, 2)
	first, second := k.create(t, k.spec(t, t.header("a"))), k.create(t, k.spec(t, t.header("b")))
	k.settle(t, first)
	k.settle(t, second)
	a, b := k.header(first), k.header(second)

	k.awaitListed(t, stackit.Filter{Labels: t.labels()}, a.id, b.id)
	k.awaitListed(t, stackit.Filter{Labels: t.identity("b")}, b.id)
	if a.name == "" {
		assert.Empty(t, k.listed(t, stackit.Filter{Labels: t.labels(), Name: t.named("a")}))
	} else {
		k.awaitListed(t, stackit.Filter{Name: t.named("a")}, a.id)
	}

	err := refuse(t, k.by(t.client), k.spec(t, header{name: t.named("a"), identity: t.labels()}), stackit.ErrAmbiguous)
	assert.ErrorContains(t, err, a.id)
	assert.ErrorContains(t, err, b.id)
	assert.False(t, stackit.IsRetryable(err))
}

func (k kind[S, R]) absence(t *scope) {
	id := unusedID()
	t.fails(errOf(k.get(t.client, t.ctx, id)), k.absent, stackit.ErrNotFound)
	k.deleteAgain(t, id)
	if k.waitReady != nil {
		t.fails(errOf(k.waitReady(t.client, t.ctx, id)), k.absent)
		assert.NoError(t, k.waitDeleted(t.client, t.ctx, id))
	}
	assert.Empty(t, k.listed(t, stackit.Filter{Labels: stackit.Labels{runLabel: id}}))
}

func (k kind[S, R]) badInput(t *scope) {
	h := t.header("one")
	h.id, h.labels = "not-an-id", stackit.Labels{"a,b": "c"}
	err := refuse(t, k.by(t.client), k.spec(t, h), stackit.ErrInvalid)
	assert.ErrorContains(t, err, "ID")
	assert.ErrorContains(t, err, "Labels")
	t.fails(errOf(k.list(t.client, t.ctx, stackit.Filter{})), stackit.ErrInvalid)
	t.writesNothing(func() { t.fails(k.delete(t.client, t.ctx, ""), stackit.ErrInvalid) })
}

package transport

import (
	"context"
	"sync"
	"time"
)

// Totals are what an operation's requests have cost.
type Totals struct {
	// Attempts counts HTTP exchanges.
	Attempts int
	// Retries counts how often a request or a Try was started over.
	Retries int
	// Throttled is the time that the client itself kept requests waiting.
	Throttled time.Duration
}

// A Tally adds up the Totals of the requests made under a context. A nil Tally
// counts nothing.
type Tally struct {
	mu     sync.Mutex
	totals Totals
	shares []*Tally
	// beganAt is when the work began: for shared work, that of its oldest caller.
	beganAt time.Time
	// served counts the requests that have succeeded, and servedBeforeHold those that had when a
	// breaker, a long pause or a long Retry-After last held one back.
	served, servedBeforeHold int
	hasLostDelete            bool
	// writing counts the writes that have been sent and not yet answered.
	writing int
}

type tallyKey struct{}

// WithTally returns a context whose requests are counted in a new Tally.
func WithTally(ctx context.Context) context.Context { return withSharedTally(ctx, nil) }

// WithOwnTally returns a context for one of a call's concurrent tasks. Its requests also count in the
// call's Tally, but what holds back the other tasks does not outdate its reads.
func WithOwnTally(ctx context.Context) context.Context {
	return withSharedTally(ctx, []context.Context{ctx})
}

// withSharedTally is WithTally for requests that are also counted in the Tally of each caller.
func withSharedTally(ctx context.Context, callers []context.Context) context.Context {
	t := &Tally{beganAt: time.Now()}
	for _, caller := range callers {
		share := TallyOf(caller)
		t.shares = append(t.shares, share)
		t.beganAt = earlier(t.beganAt, share.began())
	}
	return context.WithValue(ctx, tallyKey{}, t)
}

// TallyOf returns the Tally of ctx, or nil.
func TallyOf(ctx context.Context) *Tally {
	t, _ := ctx.Value(tallyKey{}).(*Tally)
	return t
}

func (t *Tally) began() time.Time {
	if t == nil {
		return time.Now()
	}
	return t.beganAt
}

// Totals returns the sums so far.
func (t *Tally) Totals() Totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.totals
}

func (t *Tally) add(d Totals) {
	if d == (Totals{}) {
		return
	}
	t.update(func(t *Tally) {
		t.totals.Attempts += d.Attempts
		t.totals.Retries += d.Retries
		t.totals.Throttled += d.Throttled
	})
}

// update runs f under the lock, in the Tally and in those that share it.
func (t *Tally) update(f func(*Tally)) {
	if t == nil {
		return
	}
	t.mu.Lock()
	f(t)
	t.mu.Unlock()
	for _, share := range t.shares {
		share.update(f)
	}
}

func (t *Tally) addServed() { t.update(func(t *Tally) { t.served++ }) }

func (t *Tally) beginWrite() (end func()) {
	t.update(func(t *Tally) { t.writing++ })
	return func() { t.update(func(t *Tally) { t.writing-- }) }
}

func (t *Tally) isWriting() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.writing > 0
}

func (t *Tally) addLostDelete() { t.update(func(t *Tally) { t.hasLostDelete = true }) }

// HasLostDelete reports whether a delete has failed and may still be carried out, even if its repeat has succeeded.
func (t *Tally) HasLostDelete() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hasLostDelete
}

func (t *Tally) addHold() { t.update(func(t *Tally) { t.servedBeforeHold = t.served }) }

// watchForStaleRead returns a function that reports whether, from now on, a request was served and a
// later one held back.
func (t *Tally) watchForStaleRead() (isStale func() bool) {
	if t == nil {
		return func() bool { return false }
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	servedEarlier := t.served
	return func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.servedBeforeHold > servedEarlier
	}
}

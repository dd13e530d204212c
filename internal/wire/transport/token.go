package transport

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/breaker"
)

// A tokenSource keeps the access token of one key, and lets the callers that need a new one share a
// single fetch. A nil tokenSource is for requests that need no token.
type tokenSource struct {
	name  string
	panel *breaker.Panel
	// A fetch passes the breaker of its endpoint, and that of its key.
	outage   *breaker.Breaker
	failures *breaker.Breaker

	mu    sync.Mutex
	token *accessToken
	fetch *tokenFetch
}

type accessToken struct {
	value     string
	expiresAt time.Time
	// The tokenSource's mutex guards renewAt and uses.
	renewAt time.Time
	uses    map[Service]tokenUse
}

// A tokenUse is what one API has made of a token. A 401 can be that API's own fault, so it
// says nothing about the other, and the token is kept until its replacement has arrived.
type tokenUse struct {
	hasWorked bool
	standing  standing
}

type standing int

const (
	trusted standing = iota
	// doubted follows a 401. The token is sent again only if no other comes in time.
	doubted
	// refused follows a 401 for that second try. The token is not sent again.
	refused
)

func (t *accessToken) isUsable(service Service) bool {
	return t != nil && time.Now().Before(t.expiresAt) && t.uses[service].standing != refused
}

// A tokenLease is what one request authenticates with: a token, a fetch to wait for, or both.
type tokenLease struct {
	token *accessToken
	// isFallback is whether token is due to be replaced.
	isFallback bool
	fetch      *tokenFetch
}

// A tokenFetch runs to its end, within the request timeout, even if its callers leave. Otherwise
// callers whose deadlines are shorter than a fetch would never get a token.
type tokenFetch struct {
	permit *breaker.Permit
	done   chan struct{}
	token  *accessToken
	err    error
}

func (f *tokenFetch) await(ctx context.Context) (*accessToken, error) {
	select {
	case <-f.done:
		return f.token, batch.Repanic(f.err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A fetchPendingError means that another request is fetching the token. Only that one holds a slot
// meanwhile, so a token endpoint that hangs costs one slot.
type fetchPendingError struct{ fetch *tokenFetch }

func (*fetchPendingError) Error() string { return "an access token is being fetched" }

// While the token is still valid, one caller in each renewalInterval waits for a new one.
const renewalInterval = 10 * time.Second

func (s *tokenSource) hasToken(service Service) bool {
	if s == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.token.isUsable(service)
}

// lease does not block. It runs fetch in the background if a new token is due. Without a usable
// token it may return a [*fetchPendingError] or a [*breaker.TrippedError].
func (s *tokenSource) lease(service Service, fetch func() (*accessToken, error)) (tokenLease, error) {
	if s == nil {
		return tokenLease{}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	token := s.token
	if !token.isUsable(service) {
		if s.fetch != nil {
			return tokenLease{}, &fetchPendingError{fetch: s.fetch}
		}
		err := s.startFetch(fetch)
		return tokenLease{fetch: s.fetch}, err
	}

	isDue := !time.Now().Before(token.renewAt)
	if !isDue && token.uses[service].standing == trusted {
		return tokenLease{token: token}, nil
	}
	if isDue {
		token.renewAt = time.Now().Add(renewalInterval)
	}
	if s.fetch == nil {
		_ = s.startFetch(fetch) // If a breaker prevents it, the old token must do.
	}
	return tokenLease{token: token, isFallback: true, fetch: s.fetch}, nil
}

// startFetch sets s.fetch, or returns a [*breaker.TrippedError].
func (s *tokenSource) startFetch(fetch func() (*accessToken, error)) error {
	permit, tripped := s.panel.Admit(
		breaker.Check{Breaker: s.outage, Subject: s.name, Preferred: !s.panel.IsFailing(s.failures)},
		breaker.Check{Breaker: s.failures},
	)
	if tripped != nil {
		return tripped
	}
	f := &tokenFetch{permit: permit, done: make(chan struct{})}
	s.fetch = f
	run := func() {
		f.token, f.err = fetch()
		s.record(f)
	}
	go batch.Catch(run, func(panicked error) {
		defer close(f.done)
		f.err = cmp.Or(panicked, f.err)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fetch = nil
		s.token = cmp.Or(f.token, s.token)
	})
	return nil
}

// record tells the breakers how a fetch has ended. It never tells the pacer, which all keys share:
// a key chooses its token endpoint.
func (s *tokenSource) record(f *tokenFetch) {
	switch {
	case f.err == nil:
		f.permit.Succeeded(s.outage, s.failures)
	case Transient(f.err):
		f.permit.Failed(f.err, s.outage, s.failures)
		hold(s.panel, asError(f.err), s.failures)
	default:
		f.permit.Succeeded(s.outage)
		f.permit.Failed(f.err, s.failures)
	}
}

// noteAccepted lifts a doubt only if the token was sent as a fallback. Any other request may
// have been on its way before the 401.
func (s *tokenSource) noteAccepted(lease tokenLease, service Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use := lease.token.uses[service]
	use.hasWorked = true
	if lease.isFallback {
		use.standing = trusted
	}
	lease.token.uses[service] = use
}

// noteRejected records a 401, and reports whether the service had accepted the token before.
func (s *tokenSource) noteRejected(lease tokenLease, service Service) (hadWorked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use := lease.token.uses[service]
	if use.standing == trusted {
		use.standing = doubted
	} else if lease.isFallback {
		use.standing = refused
	}
	lease.token.uses[service] = use
	return use.hasWorked
}

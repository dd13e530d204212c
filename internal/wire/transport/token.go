package transport

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/auth"
)

// authenticate adds the access token to each request, and notes what the API makes of it.
func authenticate(tokens *tokenSource, next handler) handler {
	return func(ctx context.Context, state *retryState, req Request) (reply, error) {
		token, renewal, err := tokens.get(ctx, req.Service)
		if err != nil {
			return reply{}, err
		}
		req.token = token.value
		r, err := next(ctx, state, req)
		failure, ok := errors.AsType[*Error](err)
		if !ok || r.status != http.StatusUnauthorized {
			if r.status != 0 && !Transient(err) {
				tokens.noteAccepted(token, req.Service, renewal != nil)
			}
			return r, err
		}
		rejected := *failure
		rejected.tokenRejected, rejected.tokenHadWorked = true, tokens.noteRejected(token, req.Service, renewal != nil)
		if renewal != nil {
			// The old token was only a fallback, so what counts is whether a new one can be had.
			if _, err := renewal.await(ctx); err != nil {
				return r, err
			}
		}
		return r, &rejected
	}
}

type accessToken struct {
	value              string
	renewAt, expiresAt time.Time
	// uses is guarded by the tokenSource's mutex.
	uses map[Service]tokenUse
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

// A tokenSource keeps the access token, and lets the callers that need a new
// one share a single fetch.
type tokenSource struct {
	flow auth.Flow
	send handler

	mu    sync.Mutex
	token *accessToken
	fetch *tokenFetch
}

// A tokenFetch runs to its end, within the request timeout, even if its callers leave. Otherwise
// callers whose deadlines are shorter than a fetch would never get a token.
type tokenFetch struct {
	done  chan struct{}
	token *accessToken
	err   error
}

// While the token is still valid, one caller in each renewalInterval waits for a new one, for
// at most renewalTimeout. The others go on, and so does that one if none comes.
const renewalInterval, renewalTimeout = 10 * time.Second, 2 * time.Second

// get returns the token to send to a service. If that is an old one, because a fetch has failed
// or is slow, it returns the fetch too.
func (s *tokenSource) get(ctx context.Context, service Service) (_ *accessToken, renewal *tokenFetch, _ error) {
	s.mu.Lock()
	token, now := s.token, time.Now()
	isValid := token != nil && now.Before(token.expiresAt) && token.uses[service].standing != refused
	if isValid && now.Before(token.renewAt) && token.uses[service].standing == trusted {
		s.mu.Unlock()
		return token, nil, nil
	}
	if s.fetch == nil {
		s.fetch = s.start(ctx)
	}
	f := s.fetch
	if isValid && !now.Before(token.renewAt) {
		token.renewAt = now.Add(renewalInterval)
	}
	s.mu.Unlock()
	if !isValid {
		token, err := f.await(ctx)
		return token, nil, err
	}

	timeout := renewalTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if renewed, err := f.await(ctx); err == nil {
		return renewed, nil, nil
	}
	return token, f, nil
}

func (f *tokenFetch) await(ctx context.Context) (*accessToken, error) {
	select {
	case <-f.done:
		return f.token, batch.Repanic(f.err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *tokenSource) start(ctx context.Context) *tokenFetch {
	f := &tokenFetch{done: make(chan struct{})}
	go batch.Catch(func() { f.token, f.err = fetchToken(context.WithoutCancel(ctx), s.flow, s.send) }, func(panicked error) {
		defer close(f.done)
		f.err = cmp.Or(panicked, f.err)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fetch, s.token = nil, cmp.Or(f.token, s.token)
	})
	return f
}

// noteAccepted lifts a doubt only if the token was sent as a fallback. Any other request may
// have been on its way before the 401.
func (s *tokenSource) noteAccepted(token *accessToken, service Service, wasFallback bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use := token.uses[service]
	if use.hasWorked = true; wasFallback {
		use.standing = trusted
	}
	token.uses[service] = use
}

// noteRejected records a 401, and reports whether the service had accepted the token before.
func (s *tokenSource) noteRejected(token *accessToken, service Service, wasFallback bool) (hadWorked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use := token.uses[service]
	if use.standing == trusted {
		use.standing = doubted
	} else if wasFallback {
		use.standing = refused
	}
	token.uses[service] = use
	return use.hasWorked
}

package transport

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/internal/auth"
	"github.com/stackit-machinery/machinery/internal/batch"
)

// authenticate adds the access token to each request, and drops a token that gets a 401.
func authenticate(tokens *tokenSource, next handler) handler {
	return func(ctx context.Context, state *retryState, req Request) (reply, error) {
		token, err := tokens.get(ctx)
		if err != nil {
			return reply{}, err
		}
		req.token = token.value
		r, err := next(ctx, state, req)
		if failure, ok := errors.AsType[*Error](err); ok && r.status == http.StatusUnauthorized {
			tokens.drop(token)
			rejected := *failure
			rejected.tokenRejected, rejected.tokenHadWorked = true, token.hasWorked.Load()
			return r, &rejected
		}
		if r.status != 0 && !Transient(err) {
			token.hasWorked.Store(true)
		}
		return r, err
	}
}

type accessToken struct {
	value              string
	renewAt, expiresAt time.Time
	hasWorked          atomic.Bool
}

// A tokenSource keeps the access token, and lets the callers that need a new
// one share a single fetch.
type tokenSource struct {
	flow auth.Flow
	send handler

	mu    sync.Mutex
	token *accessToken
	fetch *tokenFetch
}

// A tokenFetch runs until it ends or its last caller leaves.
type tokenFetch struct {
	waiting int
	cancel  context.CancelFunc
	done    chan struct{}
	token   *accessToken
	err     error
}

// While the token is still valid, one caller in each renewalInterval tries to renew it, for
// at most renewalTimeout. The others go on, and so does that one if it fails.
const renewalInterval, renewalTimeout = 10 * time.Second, 2 * time.Second

func (s *tokenSource) get(ctx context.Context) (*accessToken, error) {
	s.mu.Lock()
	token, now := s.token, time.Now()
	isValid := token != nil && now.Before(token.expiresAt)
	if isValid && now.Before(token.renewAt) {
		s.mu.Unlock()
		return token, nil
	}
	if s.fetch == nil {
		s.fetch = s.start(ctx)
	}
	f := s.fetch
	f.waiting++
	if isValid {
		token.renewAt = now.Add(renewalInterval)
	}
	s.mu.Unlock()
	if !isValid {
		return s.await(ctx, f)
	}

	timeout := renewalTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if renewed, err := s.await(ctx, f); err == nil {
		return renewed, nil
	}
	return token, nil
}

func (s *tokenSource) await(ctx context.Context, f *tokenFetch) (*accessToken, error) {
	select {
	case <-f.done:
		return f.token, batch.Repanic(f.err)
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		if f.waiting--; f.waiting == 0 && s.fetch == f {
			s.fetch = nil
			f.cancel()
		}
		return nil, ctx.Err()
	}
}

func (s *tokenSource) start(ctx context.Context) *tokenFetch {
	// The fetch may outlive its first caller.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &tokenFetch{cancel: cancel, done: make(chan struct{})}
	go batch.Catch(func() { f.token, f.err = fetchToken(ctx, s.flow, s.send) }, func(panicked error) {
		defer close(f.done)
		defer cancel()
		f.err = cmp.Or(panicked, f.err)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.fetch == f {
			s.fetch, s.token = nil, cmp.Or(f.token, s.token)
		}
	})
	return f
}

// drop forgets a token that the API refused, unless it has been replaced.
func (s *tokenSource) drop(token *accessToken) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token == token {
		s.token = nil
	}
}

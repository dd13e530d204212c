package transport

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/auth"
)

// authenticate adds the access token to each request, and drops a token that gets a 401.
func authenticate(tokens *tokenSource, next handler) handler {
	return func(ctx context.Context, state *retryState, req Request) (r reply, err error) {
		if req.token, err = tokens.get(ctx); err != nil {
			return reply{}, err
		}
		r, err = next(ctx, state, req)
		if failure, ok := errors.AsType[*Error](err); ok && r.status == http.StatusUnauthorized {
			tokens.drop(req.token)
			rejected := *failure
			rejected.tokenRejected = true
			return r, &rejected
		}
		return r, err
	}
}

// A tokenSource keeps the access token, and lets the callers that need a new
// one share a single fetch.
type tokenSource struct {
	flow auth.Flow
	send handler

	mu      sync.Mutex
	token   string
	renewAt time.Time
	fetch   *tokenFetch
}

// A tokenFetch runs until it ends or its last caller leaves.
type tokenFetch struct {
	waiting int
	cancel  context.CancelFunc
	done    chan struct{}
	token   string
	err     error
}

func (s *tokenSource) get(ctx context.Context) (string, error) {
	s.mu.Lock()
	if token := s.token; token != "" && time.Now().Before(s.renewAt) {
		s.mu.Unlock()
		return token, nil
	}
	if s.fetch == nil {
		s.fetch = s.start(ctx)
	}
	f := s.fetch
	f.waiting++
	s.mu.Unlock()

	select {
	case <-f.done:
		return f.token, f.err
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		if f.waiting--; f.waiting == 0 && s.fetch == f {
			s.fetch = nil
			f.cancel()
		}
		return "", ctx.Err()
	}
}

func (s *tokenSource) start(ctx context.Context) *tokenFetch {
	// The fetch may outlive its first caller.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &tokenFetch{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		defer cancel()
		var renewAt time.Time
		f.token, renewAt, f.err = fetchToken(ctx, s.flow, s.send)

		s.mu.Lock()
		defer s.mu.Unlock()
		if s.fetch == f {
			s.fetch, s.token, s.renewAt = nil, f.token, renewAt
		}
	}()
	return f
}

// drop forgets a token that the API refused, unless it has been replaced.
func (s *tokenSource) drop(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token == token {
		s.token = ""
	}
}

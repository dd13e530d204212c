package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// renewalTimeout is how long a request waits for a new token while the old one is still valid.
const renewalTimeout = 2 * time.Second

// AwaitToken returns once there is an access token for the API of a kind. Without one it takes the way
// of a read, short of sending that. So an outage of the API does not cost a fetch for every key.
func (p *Pipeline) AwaitToken(ctx context.Context, k *kind.Kind) error {
	return p.Do(ctx, Request{Service: serviceOf(k), Method: http.MethodGet, isOnlyForToken: true})
}

// isNeedless reports whether a request is only for a token, and there is one.
func (p *Pipeline) isNeedless(req Request) bool {
	return req.isOnlyForToken && p.tenant.credential.tokens.hasToken(req.Service)
}

// sendWithToken adds the access token to a request, and notes what the API makes of it.
func (p *Pipeline) sendWithToken(ctx context.Context, loop *retryLoop, req Request, t *ticket) (reply, error) {
	tokens := p.tenant.credential.tokens
	if tokens == nil {
		return p.send(ctx, loop, req)
	}
	lease, err := tokens.resolve(ctx, t.token)
	if err != nil {
		return reply{}, err
	}
	if req.isOnlyForToken {
		p.tenant.isOwedSlot.Store(true)
		return reply{}, nil
	}
	if t.token.fetch != nil && !t.permit.IsValid() {
		return reply{}, errPermitExpired
	}
	req.token = lease.token.value
	r, err := p.send(ctx, loop, req)
	if r.status != http.StatusUnauthorized {
		if r.status != 0 && !Transient(err) {
			tokens.noteAccepted(lease, req.Service)
		}
		return r, err
	}

	rejected := *asError(err)
	rejected.tokenRejected = true
	rejected.tokenHadWorked = tokens.noteRejected(lease, req.Service)
	if lease.fetch != nil {
		// The old token was only a fallback, so what counts is whether a new one can be had.
		if _, err := lease.fetch.await(ctx); err != nil {
			return r, err
		}
	}
	return r, &rejected
}

// resolve waits for the lease's fetch, if it has one. It returns a lease with a token: the new one,
// or else the old one as a fallback.
func (s *tokenSource) resolve(ctx context.Context, lease tokenLease) (tokenLease, error) {
	if lease.fetch == nil {
		return lease, nil
	}
	if lease.token != nil {
		return awaitRenewal(ctx, lease), nil
	}
	token, err := lease.fetch.await(ctx)
	if err != nil && hasTimedOut(ctx) {
		// The caller's slot is free again, so a silent endpoint would get a fetch from every key
		// before the first of them fails.
		lease.fetch.permit.Failed(err, s.outage)
	}
	if err != nil && !errors.Is(err, errNoToken) {
		err = fmt.Errorf("%w: %w", errNoToken, err)
	}
	return tokenLease{token: token}, err
}

func awaitRenewal(ctx context.Context, lease tokenLease) tokenLease {
	timeout := renewalTimeout
	deadline, ok := ctx.Deadline()
	if ok {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	renewed, err := lease.fetch.await(ctx)
	if err != nil {
		return lease
	}
	return tokenLease{token: renewed}
}

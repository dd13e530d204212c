package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// IfAllowed makes a request that the caller can do without. It returns false, and no error, if the
// API answers that the role forbids it. The client's own refusal to send is an error like any other.
func IfAllowed[T any](ctx context.Context, request func(context.Context) (T, error)) (result T, isAllowed bool, err error) {
	result, err = request(transport.WithOptionalAccess(ctx))
	if IsDenial(err) {
		var none T
		return none, false, nil
	}
	return result, true, err
}

// IsDenial reports whether the API itself has answered that the role forbids a request.
func IsDenial(err error) bool {
	return errors.Is(err, sentinel.ErrForbidden) && !transport.WasWithheld(err)
}

// GetIfAllowed is [Collection.Get] under [IfAllowed].
func (c *Collection[R]) GetIfAllowed(ctx context.Context, id string) (R, bool, error) {
	return IfAllowed(ctx, func(ctx context.Context) (R, error) { return c.Get(ctx, id) })
}

// ListIfAllowed is [Collection.ListShared] under [IfAllowed].
func (c *Collection[R]) ListIfAllowed(ctx context.Context, q Query) ([]R, bool, error) {
	return IfAllowed(ctx, func(ctx context.Context) ([]R, error) { return c.ListShared(ctx, q) })
}

// RefusalsToBelieve is after how many refusals a request is taken to be forbidden. Fewer may be a passing fault.
const RefusalsToBelieve = 4

// A Permission remembers that the role has forbidden one kind of request. The zero value is ready.
type Permission struct {
	mu       sync.Mutex
	deniedAt time.Time
	// pause is how long after that the request is not made. It is zero while it is allowed.
	pause time.Duration
	// confirmed is set while a caller repeats a refused request, and is closed once it has finished.
	confirmed chan struct{}
}

// A role can be mended, so the pause begins short, and doubles.
const (
	firstDenialPause = 30 * time.Second
	maxDenialPause   = time.Hour
)

// IsDenied reports whether the request is not to be made for now.
func (p *Permission) IsDenied() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.deniedAt) < p.pause
}

// maxConfirmWait keeps one caller's hung request from holding up the others, who then confirm for themselves.
const maxConfirmWait = 2 * time.Second

// confirmOrWait lets the first of several refused callers confirm the refusal, and makes the others
// wait for its result. Each calls end when it has finished.
func (p *Permission) confirmOrWait(ctx context.Context) (end func()) {
	p.mu.Lock()
	confirmed := p.confirmed
	if confirmed == nil {
		p.confirmed = make(chan struct{})
		p.mu.Unlock()
		return p.endConfirming
	}
	p.mu.Unlock()
	select {
	case <-confirmed:
	case <-time.After(maxConfirmWait):
	case <-ctx.Done(): // The caller's next request reports it.
	}
	return func() {}
}

func (p *Permission) endConfirming() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.confirmed)
	p.confirmed = nil
}

// Record takes note of the answer to a request.
func (p *Permission) Record(isAllowed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isAllowed {
		p.pause = 0
	} else if time.Since(p.deniedAt) >= p.pause {
		p.deniedAt = time.Now()
		p.pause = min(max(2*p.pause, firstDenialPause), maxDenialPause)
	}
}

// IfStillAllowed is [IfAllowed] for a request that every repeat of a call would make. After a
// confirmed refusal it does not ask again for a while.
func IfStillAllowed[T any](ctx context.Context, p *Permission, request func(context.Context) (T, error)) (result T, isAllowed bool, err error) {
	if p.IsDenied() {
		return result, false, nil
	}
	return IfReallyAllowed(ctx, p, request)
}

// IfReallyAllowed is [IfAllowed] for a caller that cannot take back what it does after a refusal, such as
// to delete or to forget something. It always asks, and repeats a refused request unless p is denied already.
func IfReallyAllowed[T any](ctx context.Context, p *Permission, request func(context.Context) (T, error)) (result T, isAllowed bool, err error) {
	result, isAllowed, err = IfAllowed(ctx, request)
	if !isAllowed {
		end := p.confirmOrWait(ctx)
		defer end()
	}
	for refusals := 1; !isAllowed && refusals < RefusalsToBelieve; refusals++ {
		if p.IsDenied() {
			return result, false, nil
		}
		result, isAllowed, err = IfAllowed(ctx, request)
	}
	if err == nil || errors.Is(err, sentinel.ErrNotFound) {
		p.Record(isAllowed)
	}
	return result, isAllowed, err
}

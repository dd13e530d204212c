package transport

import (
	"context"
	"time"
)

// A timeout limits one exchange. Unlike a deadline it can be paused, because the time that
// a reply waits for the client is not the service's fault.
type timeout struct {
	cancel context.CancelCauseFunc
	timer  *time.Timer
	endAt  time.Time
}

// withTimeout returns a context that ends after d, with the cause [context.DeadlineExceeded].
// The caller must call stop.
func withTimeout(ctx context.Context, d time.Duration) (context.Context, *timeout) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, &timeout{cancel: cancel, timer: timer, endAt: time.Now().Add(d)}
}

func (t *timeout) stop() {
	t.timer.Stop()
	t.cancel(nil)
}

// pause stops the clock until resume is called.
func (t *timeout) pause() (resume func()) {
	t.timer.Stop()
	left := time.Until(t.endAt)
	return func() {
		t.endAt = time.Now().Add(left)
		t.timer.Reset(left)
	}
}

package transport

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A SendFunc is [Pipeline.Do] or [Try.Send], or wraps one of them.
type SendFunc func(context.Context, Request) error

// Rechecked wraps do, which sends requests that are safe to repeat. A request is repeated for as
// long as its 404, about any of its subjects, may be false.
func Rechecked(rechecker kind.Rechecker, do SendFunc) SendFunc {
	return func(ctx context.Context, req Request) error {
		if willBeReadBack(ctx, req) {
			return do(ctx, req)
		}
		send := func() error { return do(ctx, req) }
		for i, k := range req.Subjects {
			inner := send
			send = func() error { return rechecker.Recheck(ctx, k, req.SubjectIDs[i], inner) }
		}
		return send()
	}
}

// Rechecked wraps send, which sends a write once through t. A 404 that may be false becomes
// ErrNotReady, and Retry starts again from the read, which can confirm the absence.
func (t *Try) Rechecked(rechecker kind.Rechecker, send SendFunc) SendFunc {
	return func(ctx context.Context, req Request) error {
		if willBeReadBack(ctx, req) {
			return send(ctx, req)
		}
		var doubted []error
		for i, k := range req.Subjects {
			if rechecker.Doubts(k, req.SubjectIDs[i]) {
				doubted = append(doubted, k.NotFound)
			}
		}
		err := send(ctx, req)
		if !sentinel.IsAny(err, doubted...) {
			return err
		}
		t.Again()
		return Reclassify(err, sentinel.ErrNotReady)
	}
}

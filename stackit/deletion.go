package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A deletion follows one resource from its first delete request until it is gone. The cloud
// may accept a delete, or answer "not found", and then not carry it out. No status has to be
// seen in passing: whatever is still there after a while gets the request again.
type deletion struct {
	speed    speed.Factor
	attempts int
	// sentAt is when the last attempt was made, and status is the resource's before it.
	sentAt time.Time
	status string
	// failedAt is when the attempts were last used up.
	failedAt time.Time
}

// deleteGrace is how long each attempt has to show an effect. The later ones outlast a
// boot, during which a delete may be denied.
var deleteGrace = [...]time.Duration{30 * time.Second, 2 * time.Minute, 2 * time.Minute}

// deletingGrace is how long an attempt has while the resource shows that it is being
// deleted. That is reported to take up to 45 s.
const deletingGrace = 3 * time.Minute

// isDue reports whether there is no attempt left to wait for, given a read of the resource.
func (d deletion) isDue(r resource) bool {
	switch s := r.summary(); {
	case d.attempts == 0:
		return true
	case s.Deleting:
		return time.Since(d.sentAt) >= d.speed.Real(deletingGrace)
	default:
		return s.Status != d.status || time.Since(d.sentAt) >= d.speed.Real(deleteGrace[d.attempts-1])
	}
}

// advance calls send if an attempt is due, for a caller that began at the given time. Once the
// attempts are used up it returns ErrFailed to all who had begun, and later callers start over.
func (d *deletion) advance(r resource, began time.Time, send func() error) error {
	if d.failedAt.After(began) {
		return notDeleted(r)
	}
	if !d.isDue(r) {
		return nil
	}
	if d.attempts == len(deleteGrace) {
		d.attempts, d.failedAt = 0, time.Now()
		return notDeleted(r)
	}
	// Another process's deletion counts as the first attempt.
	if d.attempts > 0 || !r.summary().Deleting {
		if err := send(); err != nil {
			return err
		}
	}
	d.attempts, d.sentAt, d.status = d.attempts+1, time.Now(), r.summary().Status
	return nil
}

func notDeleted(r resource) error {
	var failure error
	if async, ok := r.(asyncResource); ok {
		failure = async.failure()
	}
	return fmt.Errorf("it is still %s after %d attempts to delete it: %w",
		cmp.Or(r.summary().Status, "there"), len(deleteGrace), cmp.Or[error](failure, transport.Failure(ErrFailed, "")))
}

// deleteAndWait follows a deletion to its end, from a read of the resource.
func deleteAndWait[R resource](ctx context.Context, d deletion, r R, send func() error, pollUntil pollFunc[R]) (err error) {
	known := r.summary()
	for {
		if err := d.advance(r, time.Now(), send); err != nil {
			return err
		}
		if r, err = pollUntil(ctx, known, func(r R) bool { return d.isDue(r) }); errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

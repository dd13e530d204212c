package transport

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/breaker"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

var errWithheld = errors.New("nothing was sent")

// WasWithheld reports whether err is the client's own refusal to send a request. It may match the
// sentinel of the earlier replies that led to it, but says nothing about the cloud's answer now.
func WasWithheld(err error) bool { return errors.Is(err, errWithheld) }

// withheld returns the error for a request that the client refuses to send. It has no status.
func withheld(kind error, reason string) *Error {
	return &Error{Kinds: []error{kind}, Cause: fmt.Errorf("%w: %s", errWithheld, reason)}
}

// withheldBy returns the error for a request that a breaker does not let pass in time. It has
// the reason and the IDs of the tenant's own last failure, by which STACKIT's support can find that.
func withheldBy(tripped *breaker.TrippedError) *Error {
	last := asError(tripped.Cause)
	kind := sentinel.ErrUnavailable
	for _, kept := range []error{sentinel.ErrRateLimited, sentinel.ErrUnauthenticated, sentinel.ErrForbidden} {
		if last.Is(kept) {
			kind = kept
		}
	}
	own := asError(tripped.Quotable)
	shown := &Error{Status: cmp.Or(own.Status, last.Status), Message: own.Message}
	reason := "the client is backing off after failed requests"
	text := shown.Error()
	if text != "" {
		reason += ", the last with " + text
	}
	e := withheld(kind, reason)
	e.Message = own.Message
	e.RequestID = own.RequestID
	e.TraceID = own.TraceID
	if Transient(e) {
		e.RetryAfter = time.Until(tripped.Until)
	}
	return e
}

package transport

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// An Error is a failed attempt. It is never changed once returned, because the
// callers of shared work all receive the same one. If the request was withheld, its
// Message and IDs are those of an earlier reply.
type Error struct {
	// Kinds are the sentinels that it matches. There are none if the caller's
	// context ended the attempt.
	Kinds []error
	// Status is the HTTP status, or zero if there was no reply.
	Status int
	// Message is the reason that the reply gave, shortened and without secrets.
	Message string
	// RequestID is the reply's X-Request-Id.
	RequestID string
	// TraceID is the reply's X-Trace-Id.
	TraceID string
	// RetryAfter is how long the reply, or the back-off, asks the caller to wait.
	RetryAfter time.Duration
	// Cause is the underlying error, if there is one.
	Cause error

	// mayHaveApplied is whether the request may have reached the API, and was not refused.
	mayHaveApplied bool
	// isFromGateway marks a reply that is not in the API's own format.
	isFromGateway bool
	// isOperationLimit marks a 429 from the API itself, which unlike the gateway's is about one operation.
	isOperationLimit bool
	// tokenRejected is whether the request may succeed with a new access token.
	tokenRejected bool
	// tokenHadWorked is whether this API accepted that token earlier, so that it has merely ended.
	tokenHadWorked bool
}

// Unusable returns the error for a reply that cannot be trusted to be the API's answer.
func Unusable(cause error) *Error {
	return &Error{Kinds: []error{sentinel.ErrUnavailable}, Cause: cause, mayHaveApplied: true}
}

// Reclassify returns a refusal that matches only the given sentinel. It keeps the status, the
// message and the IDs of the reply.
func Reclassify(refusal, kind error) error {
	changed := *asError(refusal)
	changed.Kinds = []error{kind}
	return &changed
}

func (e *Error) Error() string {
	var parts []string
	if len(e.Kinds) > 0 {
		parts = append(parts, e.Kinds[0].Error())
	}
	if e.Status != 0 {
		// Gardener derives its error codes from the reason phrase.
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status))))
	}
	// The cause of a withheld request quotes the message, as that of an earlier reply.
	if e.Message != "" && !WasWithheld(e.Cause) {
		parts = append(parts, e.Message)
	}
	if e.Cause != nil {
		parts = append(parts, e.Cause.Error())
	}
	return strings.Join(parts, ": ")
}

// Is reports whether one of the kinds matches target.
func (e *Error) Is(target error) bool {
	return slices.ContainsFunc(e.Kinds, func(kind error) bool { return errors.Is(kind, target) })
}

func (e *Error) Unwrap() error { return e.Cause }

// Transient reports whether err comes from the state of the service, not from
// the request, so that the same request may succeed in a moment.
func Transient(err error) bool {
	return errors.Is(err, sentinel.ErrUnavailable) || errors.Is(err, sentinel.ErrRateLimited)
}

// TooLarge reports whether a reply was past a limit, so that a repeat would be too.
func TooLarge(err error) bool { return errors.Is(err, errTooLarge) }

// MayHaveApplied reports whether the request that failed with err may still
// have taken effect: it was sent, and the API did not refuse it.
func MayHaveApplied(err error) bool { return asError(err).mayHaveApplied }

// IsFromGateway reports whether err is a reply that the API itself has not written. A gateway
// can refuse a request that it has already passed on.
func IsFromGateway(err error) bool { return asError(err).isFromGateway }

// SaysMissing reports whether err is a 404 about a resource of the kind that its request refers to.
func SaysMissing(err error, k *kind.Kind) bool {
	return errors.Is(err, sentinel.ErrMissingReference) && errors.Is(missingThing(strings.ToLower(asError(err).Message)), k.NotFound)
}

// RetryAfter returns how long err asks the caller to wait.
func RetryAfter(err error) time.Duration { return asError(err).RetryAfter }

// asError returns the Error in err, or an empty one.
func asError(err error) *Error {
	e, ok := errors.AsType[*Error](err)
	if ok {
		return e
	}
	return &Error{}
}

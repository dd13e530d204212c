package stackit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/sentinel"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// The subject of the call is absent. Each of these also matches ErrNotFound.
var (
	ErrNotFound              = sentinel.ErrNotFound
	ErrServerNotFound        = sentinel.ErrServerNotFound
	ErrNicNotFound           = sentinel.ErrNicNotFound
	ErrNetworkNotFound       = sentinel.ErrNetworkNotFound
	ErrVolumeNotFound        = sentinel.ErrVolumeNotFound
	ErrSecurityGroupNotFound = sentinel.ErrSecurityGroupNotFound
	ErrPublicIPNotFound      = sentinel.ErrPublicIPNotFound
	ErrLoadBalancerNotFound  = sentinel.ErrLoadBalancerNotFound
	ErrTargetPoolNotFound    = sentinel.ErrTargetPoolNotFound
)

// Something must change before the call can succeed.
var (
	// ErrInvalid is bad input, as this package or the API sees it. The message
	// names each offending field.
	ErrInvalid = sentinel.ErrInvalid
	// ErrEmptyTargetSet is a change that would leave a pool without targets. It
	// also matches ErrInvalid.
	ErrEmptyTargetSet = sentinel.ErrEmptyTargetSet
	// ErrMissingReference is an absent image, key pair, network or other
	// resource that a spec refers to. It does not match ErrNotFound.
	ErrMissingReference = sentinel.ErrMissingReference
	// ErrProjectUnavailable is a wrong project or region, or a service that
	// refuses the project altogether. It does not match ErrNotFound. A project
	// that only has no load balancer yet is not unavailable.
	ErrProjectUnavailable = sentinel.ErrProjectUnavailable
	// ErrAmbiguous is several resources where one was expected. The message
	// lists their names and IDs, and [Error.AmbiguousIDs] returns the IDs.
	ErrAmbiguous = sentinel.ErrAmbiguous
	// ErrSpecMismatch is a resource that differs from its spec in fields that
	// cannot change. The message lists its ID and the fields.
	ErrSpecMismatch = sentinel.ErrSpecMismatch
	// ErrResourceExhausted is matched by both ErrQuotaExceeded and ErrNoCapacity.
	ErrResourceExhausted = sentinel.ErrResourceExhausted
	// ErrQuotaExceeded is a limit of the project.
	ErrQuotaExceeded = sentinel.ErrQuotaExceeded
	// ErrNoCapacity is a zone without room for the server.
	ErrNoCapacity = sentinel.ErrNoCapacity
	// ErrFailed is a resource that the cloud accepted and then gave up on. Where
	// its message says so, the error also matches ErrNoCapacity or ErrQuotaExceeded.
	ErrFailed = sentinel.ErrFailed
	// ErrServerFailed is a server in ERROR. It also matches ErrFailed.
	ErrServerFailed = sentinel.ErrServerFailed
	// ErrUnauthenticated is a credential that was refused.
	ErrUnauthenticated = sentinel.ErrUnauthenticated
	// ErrForbidden is a credential that lacks a permission.
	ErrForbidden = sentinel.ErrForbidden
)

// The call is worth trying again: see [IsRetryable].
var (
	// ErrConflict is a clash with another resource or another writer.
	ErrConflict = sentinel.ErrConflict
	// ErrInUse is a resource that is attached to or used by another.
	ErrInUse = sentinel.ErrInUse
	// ErrNotReady is a resource that is still being created or deleted.
	ErrNotReady = sentinel.ErrNotReady
	// ErrRateLimited is the API's rate limit.
	ErrRateLimited = sentinel.ErrRateLimited
	// ErrUnavailable is a server error, a failed connection, or a reply that is
	// neither the API's own nor a gateway's refusal.
	ErrUnavailable = sentinel.ErrUnavailable
	// ErrOutcomeUnknown is a create that may or may not have arrived. Repeating
	// the call on the same Client is safe.
	ErrOutcomeUnknown = sentinel.ErrOutcomeUnknown
)

// An Error is a failed operation. Match it against the sentinels with
// [errors.Is].
type Error struct {
	// Op is the method that failed, such as "EnsureServer".
	Op string
	// Resource is its subject, such as "server worker-1".
	Resource string
	// StatusCode is the HTTP status of the reply that caused the failure, or zero
	// if none did.
	StatusCode int
	// Message is the reason that the reply gave in JSON or plain text, or the
	// cloud's reason for a failed resource. It is cut to 1 KiB, and whatever it
	// quotes of a token or of user data is removed.
	Message string
	// RequestID is the reply's X-Request-Id header.
	RequestID string
	// TraceID is the reply's X-Trace-Id header.
	TraceID string
	// RetryAfter is how long the API, or the Client's back-off, asks the caller
	// to wait. It is zero if neither says.
	RetryAfter time.Duration
	// Err is the cause.
	Err error
}

// Error returns one line with the HTTP status, its reason phrase and the API's
// message. It leaves out the request and trace IDs, so that a status condition
// holding it does not keep changing.
func (e *Error) Error() string {
	parts := []string{"stackit"}
	if subject := strings.TrimSpace(e.Op + " " + e.Resource); subject != "" {
		parts = append(parts, subject)
	}
	cause := ""
	if e.Err != nil {
		cause = e.Err.Error()
		parts = append(parts, cause)
	}
	if !strings.Contains(cause, e.Message) {
		parts = append(parts, e.Message)
	}
	// Joined errors stand on separate lines.
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.Join(parts, ": "), "\n", "; ")), " ")
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// AmbiguousIDs returns the IDs of the resources that caused [ErrAmbiguous], oldest
// first, or nil for any other error. Resources of equal or unknown age are ordered
// by ID.
func (e *Error) AmbiguousIDs() (ids []string) {
	if ambiguous, ok := errors.AsType[*ambiguousError](e.Err); ok {
		for _, match := range ambiguous.matches {
			ids = append(ids, match.id)
		}
	}
	return ids
}

func newError(op, resource string, cause error) error {
	if cause == nil {
		return nil
	}
	e := &Error{Op: op, Resource: resource, Err: cause}
	if reply, ok := errors.AsType[*transport.Error](cause); ok {
		e.StatusCode, e.Message, e.RetryAfter = reply.Status, reply.Message, reply.RetryAfter
		e.RequestID, e.TraceID = reply.RequestID, reply.TraceID
	}
	return e
}

// IsRetryable reports whether the same call may succeed later with nothing
// changed: for [ErrConflict], [ErrInUse], [ErrNotReady], [ErrRateLimited],
// [ErrUnavailable], [ErrOutcomeUnknown] and an expired deadline. It is false for
// nil and for a cancellation.
func IsRetryable(err error) bool {
	return !errors.Is(err, context.Canceled) && isAny(err,
		ErrConflict, ErrInUse, ErrNotReady, ErrRateLimited, ErrUnavailable, ErrOutcomeUnknown, context.DeadlineExceeded)
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// ignoreAbsent makes absence a success.
func ignoreAbsent(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// asReference restates the absence of something that a spec refers to, which a
// caller must not take for the absence of the call's subject.
func asReference(err error, kind ResourceKind, id string) error {
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w: %s", ErrMissingReference, kind.named(id))
	}
	return err
}

func attachedTo(kind ResourceKind, id, holder string) error {
	return fmt.Errorf("%w: %s is attached to %s", ErrInUse, kind.named(id), holder)
}

// about says which of several resources an error concerns.
func about(kind ResourceKind, id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", kind.named(id), err)
}

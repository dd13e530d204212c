package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// These errors mean that the resource which a call is about does not exist.
var (
	// ErrNotFound is matched by each of the others.
	ErrNotFound = sentinel.ErrNotFound
	// ErrServerNotFound means that the server does not exist.
	ErrServerNotFound = kind.Server.NotFound
	// ErrNicNotFound means that the NIC does not exist.
	ErrNicNotFound = kind.NIC.NotFound
	// ErrNetworkNotFound means that the network does not exist.
	ErrNetworkNotFound = kind.Network.NotFound
	// ErrVolumeNotFound means that the volume does not exist.
	ErrVolumeNotFound = kind.Volume.NotFound
	// ErrSecurityGroupNotFound means that the security group does not exist.
	ErrSecurityGroupNotFound = kind.SecurityGroup.NotFound
	// ErrPublicIPNotFound means that the public IP does not exist.
	ErrPublicIPNotFound = kind.PublicIP.NotFound
	// ErrImageNotFound means that the image does not exist, or is not shared with the project.
	ErrImageNotFound = kind.Image.NotFound
	// ErrLoadBalancerNotFound means that the load balancer does not exist.
	ErrLoadBalancerNotFound = kind.LoadBalancer.NotFound
	// ErrKeyPairNotFound means that the key pair does not exist.
	ErrKeyPairNotFound = kind.KeyPair.NotFound
	// ErrLoadBalancerCredentialNotFound means that the credential does not exist.
	ErrLoadBalancerCredentialNotFound = kind.LoadBalancerCredential.NotFound
	// ErrTargetPoolNotFound means that the load balancer has no such pool.
	ErrTargetPoolNotFound = kind.TargetPool.NotFound
)

// These errors mean that something must change before the call can succeed.
var (
	// ErrInvalid means that this package or the API refused the input. The message
	// names each offending field.
	ErrInvalid = sentinel.ErrInvalid
	// ErrEmptyTargetSet means that a change would leave a pool without targets. It
	// also matches ErrInvalid.
	ErrEmptyTargetSet = sentinel.ErrEmptyTargetSet
	// ErrMissingReference means that an image, key pair, network or other resource
	// that a spec refers to does not exist. It does not match ErrNotFound.
	ErrMissingReference = sentinel.ErrMissingReference
	// ErrProjectUnavailable means that the project or the region is wrong, or that a
	// service refuses the project altogether. It does not match ErrNotFound. A project
	// that merely has no load balancer yet is not unavailable.
	ErrProjectUnavailable = sentinel.ErrProjectUnavailable
	// ErrAmbiguous means that several resources match where one was expected. The
	// message lists their names and IDs, and [Error.AmbiguousIDs] returns the IDs. A
	// teardown also returns it, without IDs, if it cannot tell whose a server is. While one of
	// the resources is under two minutes old, its maker may withdraw it, so the error is retryable.
	// An outage or a rate limit prolongs that time.
	ErrAmbiguous = sentinel.ErrAmbiguous
	// ErrSpecMismatch means that a resource differs from its spec in fields that
	// cannot be changed in place. Nothing was written. The call also returns the
	// resource, and [Error.Differences] returns the fields.
	ErrSpecMismatch = sentinel.ErrSpecMismatch
	// ErrResourceExhausted is matched by both ErrQuotaExceeded and ErrNoCapacity.
	ErrResourceExhausted = sentinel.ErrResourceExhausted
	// ErrQuotaExceeded means that a limit of the project has been reached.
	ErrQuotaExceeded = sentinel.ErrQuotaExceeded
	// ErrNoCapacity means that the zone has no room for the server, or the network no free address.
	ErrNoCapacity = sentinel.ErrNoCapacity
	// ErrFailed means that the cloud accepted a request and then gave up on it, or never carried out a delete.
	// If its message says so, the error also matches ErrNoCapacity or ErrQuotaExceeded.
	ErrFailed = sentinel.ErrFailed
	// ErrServerFailed means that a server has the status ERROR, or has crashed. It also matches ErrFailed.
	ErrServerFailed = sentinel.ErrServerFailed
	// ErrUnauthenticated means that the credential was refused.
	ErrUnauthenticated = sentinel.ErrUnauthenticated
	// ErrForbidden means that the credential lacks a permission.
	ErrForbidden = sentinel.ErrForbidden
	// ErrReadOnly means that the call needs a write, and [Config.ReadOnly] is set. The
	// message describes the request, without user data. Nothing was sent.
	ErrReadOnly = sentinel.ErrReadOnly
)

// These errors mean that the call is worth trying again: see [IsRetryable].
var (
	// ErrConflict means a clash with another resource or another writer.
	ErrConflict = sentinel.ErrConflict
	// ErrInUse means that the resource is attached to, or used by, another.
	ErrInUse = sentinel.ErrInUse
	// ErrNotReady means that a resource is still being created, changed or deleted, or that a server is stopped.
	ErrNotReady = sentinel.ErrNotReady
	// ErrRateLimited means that the API's rate limit refused the request.
	ErrRateLimited = sentinel.ErrRateLimited
	// ErrUnavailable means a server error, a failed connection, or a reply that is
	// neither the API's own nor a gateway's refusal.
	ErrUnavailable = sentinel.ErrUnavailable
	// ErrOutcomeUnknown means that a create may or may not have arrived. Repeating the
	// call on the same Client is safe, unless it is [Client.Do].
	ErrOutcomeUnknown = sentinel.ErrOutcomeUnknown
)

// An Error is a failed operation. Match it against the sentinels with
// [errors.Is].
type Error struct {
	// Op is the method that failed, such as "EnsureServer".
	Op string
	// Resource is what the call was about, such as "server worker-1".
	Resource string
	// StatusCode is the HTTP status of the reply that caused the failure, or zero
	// if none did.
	StatusCode int
	// Message is the reason that the reply gave in JSON or plain text, or the
	// cloud's reason for a failed resource. It is cut to 1 KiB, and whatever it
	// quotes of the call's token or user data is removed.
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
	subject := strings.TrimSpace(e.Op + " " + e.Resource)
	if subject != "" {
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
	ambiguous, ok := errors.AsType[*engine.AmbiguousError](e.Err)
	if ok {
		for _, match := range ambiguous.Matches {
			ids = append(ids, match.ID)
		}
	}
	return ids
}

// Differences returns the fields that caused [ErrSpecMismatch], or nil for any other error.
func (e *Error) Differences() []Difference {
	mismatch, ok := errors.AsType[*mismatchError](e.Err)
	if !ok {
		return nil
	}
	return slices.Clone(mismatch.differences)
}

func newError(op, resource string, cause error) error {
	if cause == nil {
		return nil
	}
	e := &Error{Op: op, Resource: resource, Err: cause}
	reply, ok := errors.AsType[*transport.Error](cause)
	if ok {
		e.StatusCode = reply.Status
		e.Message = reply.Message
		e.RequestID = reply.RequestID
		e.TraceID = reply.TraceID
		e.RetryAfter = reply.RetryAfter
	}
	return e
}

// IsRetryable reports whether the same call may succeed later with nothing
// changed: for [ErrConflict], [ErrInUse], [ErrNotReady], [ErrRateLimited],
// [ErrUnavailable], [ErrOutcomeUnknown], an expired deadline, and an [ErrAmbiguous]
// that may still heal. It is false for nil, for a cancellation, and for the
// ErrOutcomeUnknown of [Client.Do].
func IsRetryable(err error) bool {
	return !sentinel.IsAny(err, context.Canceled, transport.ErrUnsafeToRepeat) && sentinel.IsAny(err,
		ErrConflict, ErrInUse, ErrNotReady, ErrRateLimited, ErrUnavailable, ErrOutcomeUnknown, context.DeadlineExceeded)
}

// onlyAbsenceOf returns err, unless that is a "not found" other than the given ones. A caller would
// take it to be about the call's subject, so it becomes ErrMissingReference.
func onlyAbsenceOf(subjects []error, err error) error {
	if !errors.Is(err, ErrNotFound) || sentinel.IsAny(err, subjects...) {
		return err
	}
	return missingReferenceError{err}
}

// A missingReferenceError matches all that its cause does, except for "not found".
type missingReferenceError struct{ cause error }

func (e missingReferenceError) Error() string {
	return ErrMissingReference.Error() + ": " + e.cause.Error()
}

func (e missingReferenceError) Is(target error) bool {
	return errors.Is(ErrMissingReference, target) || !errors.Is(target, ErrNotFound) && errors.Is(e.cause, target)
}

func (e missingReferenceError) As(target any) bool { return errors.As(e.cause, target) }

// errAttached returns ErrInUse for a resource that is attached to holder.
func errAttached(k *kind.Kind, id, holder string) error {
	return fmt.Errorf("%w: %s is attached to %s", ErrInUse, describe(k, id), holder)
}

// withResource says which of several resources an error is about. It keeps nil.
func withResource(k *kind.Kind, id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", describe(k, id), err)
}

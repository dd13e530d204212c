// Package sentinel declares the errors that package stackit exports, so that the
// layers below it can return them. Package stackit documents each one. Package
// kind has the "not found" error of each kind of resource.
package sentinel

import "errors"

// ErrNotFound means that the subject of a call does not exist.
var ErrNotFound = errors.New("not found")

// Repeating the call will fail in the same way.
var (
	ErrMissingReference   = errors.New("a referenced resource is missing")
	ErrProjectUnavailable = errors.New("project unavailable")
	ErrAmbiguous          = errors.New("several resources match")
	ErrSpecMismatch       = errors.New("the resource differs from the spec")
	ErrInvalid            = errors.New("invalid input")
	ErrEmptyTargetSet     = Narrow(ErrInvalid, "a target pool cannot be empty")
	ErrResourceExhausted  = errors.New("resources exhausted")
	ErrQuotaExceeded      = Narrow(ErrResourceExhausted, "quota exceeded")
	ErrNoCapacity         = Narrow(ErrResourceExhausted, "no capacity")
	ErrFailed             = errors.New("resource failed")
	ErrServerFailed       = Narrow(ErrFailed, "server failed")
	ErrUnauthenticated    = errors.New("unauthenticated")
	ErrForbidden          = errors.New("forbidden")
	ErrReadOnly           = errors.New("the client is read-only")
)

// Repeating the call may succeed.
var (
	ErrConflict       = errors.New("conflict")
	ErrInUse          = errors.New("in use")
	ErrNotReady       = errors.New("not ready")
	ErrRateLimited    = errors.New("rate limited")
	ErrUnavailable    = errors.New("unavailable")
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Narrow returns a new sentinel with its own text that also matches broader.
func Narrow(broader error, text string) error { return &narrowError{text, broader} }

type narrowError struct {
	text    string
	broader error
}

func (e *narrowError) Error() string { return e.text }
func (e *narrowError) Unwrap() error { return e.broader }

// IsAny reports whether err matches any of the targets.
func IsAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// Package sentinel declares the errors that package stackit exports, so that the
// layers below it can return them. Package stackit documents each one. Package
// kind has the "not found" error of each kind of resource.
package sentinel

import "errors"

// ErrNotFound means that the subject of a call does not exist.
var ErrNotFound = declare(errors.New("not found"))

// Repeating the call will fail in the same way.
var (
	ErrMissingReference   = declare(errors.New("a referenced resource is missing"))
	ErrProjectUnavailable = declare(errors.New("project unavailable"))
	ErrAmbiguous          = declare(errors.New("several resources match"))
	ErrSpecMismatch       = declare(errors.New("the resource differs from the spec"))
	ErrInvalid            = declare(errors.New("invalid input"))
	ErrEmptyTargetSet     = declare(Narrow(ErrInvalid, "a target pool cannot be empty"))
	ErrResourceExhausted  = declare(errors.New("resources exhausted"))
	ErrQuotaExceeded      = declare(Narrow(ErrResourceExhausted, "quota exceeded"))
	ErrNoCapacity         = declare(Narrow(ErrResourceExhausted, "no capacity"))
	ErrFailed             = declare(errors.New("resource failed"))
	ErrServerFailed       = declare(Narrow(ErrFailed, "server failed"))
	ErrUnauthenticated    = declare(errors.New("unauthenticated"))
	ErrForbidden          = declare(errors.New("forbidden"))
	ErrReadOnly           = declare(errors.New("the client is read-only"))
)

// Repeating the call may succeed.
var (
	ErrConflict       = declare(errors.New("conflict"))
	ErrInUse          = declare(errors.New("in use"))
	ErrNotReady       = declare(errors.New("not ready"))
	ErrRateLimited    = declare(errors.New("rate limited"))
	ErrUnavailable    = declare(errors.New("unavailable"))
	ErrOutcomeUnknown = declare(errors.New("outcome unknown"))
)

var all []error

func declare(err error) error {
	all = append(all, err)
	return err
}

// All returns every sentinel of this package. The result must not be changed.
func All() []error { return all }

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

// Package sentinel declares the errors that package stackit exports, so that
// the layers below it can return them. Package stackit documents each one.
package sentinel

import "errors"

// The subject of a call is absent.
var (
	ErrNotFound              = errors.New("not found")
	ErrServerNotFound        = narrow(ErrNotFound, "server not found")
	ErrNicNotFound           = narrow(ErrNotFound, "NIC not found")
	ErrNetworkNotFound       = narrow(ErrNotFound, "network not found")
	ErrVolumeNotFound        = narrow(ErrNotFound, "volume not found")
	ErrSecurityGroupNotFound = narrow(ErrNotFound, "security group not found")
	ErrPublicIPNotFound      = narrow(ErrNotFound, "public IP not found")
	ErrLoadBalancerNotFound  = narrow(ErrNotFound, "load balancer not found")
	ErrTargetPoolNotFound    = narrow(ErrNotFound, "target pool not found")
)

// A repeat of the call will fail in the same way.
var (
	ErrMissingReference   = errors.New("a referenced resource is missing")
	ErrProjectUnavailable = errors.New("project unavailable")
	ErrAmbiguous          = errors.New("several resources match")
	ErrSpecMismatch       = errors.New("the resource differs from the spec")
	ErrInvalid            = errors.New("invalid input")
	ErrEmptyTargetSet     = narrow(ErrInvalid, "a target pool cannot be empty")
	ErrResourceExhausted  = errors.New("resources exhausted")
	ErrQuotaExceeded      = narrow(ErrResourceExhausted, "quota exceeded")
	ErrNoCapacity         = narrow(ErrResourceExhausted, "no capacity")
	ErrFailed             = errors.New("resource failed")
	ErrServerFailed       = narrow(ErrFailed, "server failed")
	ErrUnauthenticated    = errors.New("unauthenticated")
	ErrForbidden          = errors.New("forbidden")
)

// A repeat of the call may succeed.
var (
	ErrConflict       = errors.New("conflict")
	ErrInUse          = errors.New("in use")
	ErrNotReady       = errors.New("not ready")
	ErrRateLimited    = errors.New("rate limited")
	ErrUnavailable    = errors.New("unavailable")
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// narrowError is a sentinel that also matches a broader one.
type narrowError struct {
	text    string
	broader error
}

func narrow(broader error, text string) error { return &narrowError{text, broader} }

func (e *narrowError) Error() string { return e.text }
func (e *narrowError) Unwrap() error { return e.broader }

package mcm

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"

	"github.com/stackit-machinery/machinery/stackit"
)

// codeTable is searched in order. NotFound makes MCM create a server or forget
// one, so nothing but the server's own absence may give it.
var codeTable = []struct {
	sentinel error
	code     codes.Code
}{
	{stackit.ErrServerNotFound, codes.NotFound},
	{stackit.ErrAmbiguous, codes.AlreadyExists},
	{stackit.ErrSpecMismatch, codes.AlreadyExists},
	{stackit.ErrResourceExhausted, codes.ResourceExhausted},
	{stackit.ErrInvalid, codes.InvalidArgument},
	{stackit.ErrMissingReference, codes.InvalidArgument},
	{stackit.ErrProjectUnavailable, codes.FailedPrecondition},
	{stackit.ErrReadOnly, codes.FailedPrecondition},
	{stackit.ErrUnauthenticated, codes.Unauthenticated},
	{stackit.ErrForbidden, codes.PermissionDenied},
	{stackit.ErrRateLimited, codes.Unavailable},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{context.Canceled, codes.Canceled},
}

// codeOf returns the code that MCM should act on for a library error.
func codeOf(err error) codes.Code {
	// These two bring a pause of minutes. But a 5xx that mentions a quota proves no lack of room,
	// and may have made the server. And new twins are about to be withdrawn.
	bringsPause := errors.Is(err, stackit.ErrResourceExhausted) || errors.Is(err, stackit.ErrAmbiguous)
	if bringsPause && stackit.IsRetryable(err) {
		return codes.Unavailable
	}
	for _, row := range codeTable {
		if errors.Is(err, row.sentinel) {
			return row.code
		}
	}
	if stackit.IsRetryable(err) {
		return codes.Unavailable
	}
	return codes.Internal
}

// isDeniedByRole reports whether the cloud has answered with a 403. ErrForbidden alone may be the
// client's refusal to send after earlier ones, which says nothing about the role now.
func isDeniedByRole(err error) bool {
	failure, ok := errors.AsType[*stackit.Error](err)
	return ok && failure.StatusCode == http.StatusForbidden && errors.Is(err, stackit.ErrForbidden)
}

// coded turns a library error into MCM's. last is the last operation of the Machine that
// the call is about, if there is one.
func coded(err error, last v1alpha1.LastOperation) error {
	code := codeOf(err)
	return status.WrapError(code, messageWithIDs(err, code, last), err)
}

// MCM parses the code out of an error's text by pairing square brackets. A stray
// one in a message from the cloud would lose it.
var roundBrackets = strings.NewReplacer("[", "(", "]", ")")

// withCode is for an error whose code the driver chooses itself.
func withCode(code codes.Code, err error) error {
	return status.WrapError(code, roundBrackets.Replace(err.Error()), err)
}

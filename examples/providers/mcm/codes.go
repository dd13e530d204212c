package mcm

import (
	"context"
	"errors"
	"strings"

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
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{context.Canceled, codes.Canceled},
}

// coded gives a library error the code that MCM should act on.
func coded(err error) error {
	for _, row := range codeTable {
		if errors.Is(err, row.sentinel) {
			return withCode(row.code, err)
		}
	}
	if stackit.IsRetryable(err) {
		return withCode(codes.Unavailable, err)
	}
	return withCode(codes.Internal, err)
}

// MCM parses the code out of an error's text by pairing square brackets. A stray
// one in a message from the cloud would lose it.
var roundBrackets = strings.NewReplacer("[", "(", "]", ")")

func withCode(code codes.Code, err error) error {
	return status.WrapError(code, roundBrackets.Replace(err.Error()), err)
}

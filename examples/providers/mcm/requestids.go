package mcm

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	utilstrings "github.com/gardener/machine-controller-manager/pkg/util/strings"

	"github.com/stackit-machinery/machinery/stackit"
)

// MCM leaves a Machine's status as it is if that is younger than statusLifetime, and the new
// description is more similar to it than sameFailureRatio. Two new IDs can be too much of a change.
const (
	statusLifetime   = 30 * time.Minute
	sameFailureRatio = 0.75
)

// idsPrefix stands between a message and its IDs.
const idsPrefix = "; first seen with "

// requestIDs returns the end of a message, by which STACKIT's support finds the failed request.
// It is empty if no reply caused the failure.
func requestIDs(err error) string {
	failure, ok := errors.AsType[*stackit.Error](err)
	if !ok {
		return ""
	}
	var ids []string
	if failure.RequestID != "" {
		ids = append(ids, "request ID "+failure.RequestID)
	}
	if failure.TraceID != "" {
		ids = append(ids, "trace ID "+failure.TraceID)
	}
	if len(ids) == 0 {
		return ""
	}
	return idsPrefix + strings.Join(ids, " and ")
}

// messageWithIDs returns the message for a failure. If that repeats the one in a Machine's last
// operation, it keeps the IDs from there, so that a retry does not look like a new failure.
func messageWithIDs(err error, code codes.Code, last v1alpha1.LastOperation) string {
	message := roundBrackets.Replace(err.Error())
	recorded, ids := recordedFailure(last, code)
	switch {
	case ids == "":
	case quotesReplyOf(recorded, err):
		// The words around the reply differ once the client backs off.
		return recorded + idsPrefix + ids
	case utilstrings.StringSimilarityRatio(recorded, message) > sameFailureRatio:
		return message + idsPrefix + ids
	}
	return message + roundBrackets.Replace(requestIDs(err))
}

// recordedFailure returns the message and the IDs of a last operation that has the code, and that
// MCM would not renew anyway.
func recordedFailure(last v1alpha1.LastOperation, code codes.Code) (message, ids string) {
	recorded, ok := status.FromError(errors.New(last.Description))
	if !ok || recorded.Code() != code || time.Since(last.LastUpdateTime.Time) > statusLifetime {
		return "", ""
	}
	message, ids, _ = strings.Cut(recorded.Message(), idsPrefix)
	return message, ids
}

// httpStatus finds a reply's status in an error's text. The error for a request that the client
// holds back has no StatusCode, but quotes the reply that led to that.
var httpStatus = regexp.MustCompile(`HTTP \d{3}`)

// quotesReplyOf reports whether a message has the status and the reason of the reply behind err.
func quotesReplyOf(message string, err error) bool {
	failure, ok := errors.AsType[*stackit.Error](err)
	if !ok {
		return false
	}
	quoted := httpStatus.FindString(failure.Error())
	return quoted != "" && strings.Contains(message, quoted) && strings.Contains(message, roundBrackets.Replace(failure.Message))
}

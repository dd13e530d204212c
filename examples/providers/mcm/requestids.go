package mcm

import (
	"errors"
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

// recordedIDs returns the IDs in a Machine's last operation, if MCM would take the code and the
// message for a repeat of it. With those IDs, a retry does not look like a new failure.
func recordedIDs(last v1alpha1.LastOperation, code codes.Code, message string) string {
	if time.Since(last.LastUpdateTime.Time) > statusLifetime {
		return ""
	}
	recorded, ok := status.FromError(errors.New(last.Description))
	if !ok || recorded.Code() != code {
		return ""
	}
	recordedMessage, ids, hasIDs := strings.Cut(recorded.Message(), idsPrefix)
	if !hasIDs || utilstrings.StringSimilarityRatio(recordedMessage, message) <= sameFailureRatio {
		return ""
	}
	return idsPrefix + ids
}

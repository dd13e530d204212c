package stackit

import (
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A LoadBalancerProblem is one reason for a balancer's "ERROR".
type LoadBalancerProblem struct {
	// Type is such as "TYPE_TARGET_NOT_ACTIVE", or is empty if this library does not know it.
	Type string
	// Description is the cloud's explanation.
	Description string
}

// Ready reports whether the balancer is serving. That includes an "ERROR" that
// only says that targets do not answer, which is normal while they boot.
func (lb *LoadBalancer) Ready() bool {
	onlyTargets := len(lb.Problems) > 0 &&
		!slices.ContainsFunc(lb.Problems, func(p LoadBalancerProblem) bool { return p.Type != "TYPE_TARGET_NOT_ACTIVE" })
	return lb.Status == "READY" || lb.Status == "ERROR" && onlyTargets
}

// Err returns [ErrFailed], with the Problems, if the balancer is in "ERROR" and
// not [LoadBalancer.Ready], and otherwise nil.
func (lb *LoadBalancer) Err() error {
	return newError("", describe(kind.LoadBalancer, lb.Name), lb.failure())
}

func (lb *LoadBalancer) failure() error {
	if lb.Status != "ERROR" || lb.Ready() {
		return nil
	}
	reasons := make([]string, len(lb.Problems))
	for i, p := range lb.Problems {
		reasons[i] = strings.TrimSpace(p.Type + " " + p.Description)
	}
	return transport.Failure(ErrFailed, strings.Join(reasons, "; "))
}

func (lb *LoadBalancer) summary() ledger.Summary {
	return ledger.Summary{
		ID: lb.Name, Name: lb.Name, Labels: lb.Labels, Status: lb.Status,
		Creating: lb.Status == "PENDING", Deleting: lb.Status == "TERMINATING",
	}
}

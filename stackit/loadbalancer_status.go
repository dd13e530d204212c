package stackit

import (
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/status"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A LoadBalancerProblem is one error that a balancer reports, in any status.
type LoadBalancerProblem struct {
	// Type is such as "TYPE_TARGET_NOT_ACTIVE", or is empty if this library does not know it.
	Type string
	// Description is the cloud's explanation.
	Description string
}

// Ready reports whether the balancer is serving, and has its ExternalIP unless it is private. That
// includes an "ERROR" that only says that targets do not answer, which is normal while they boot.
func (lb *LoadBalancer) Ready() bool { return lb.meaning() == status.Ready }

// meaning returns what the status, the problems and the address mean together.
func (lb *LoadBalancer) meaning() status.Meaning {
	meaning := status.Balancers[lb.Status]
	isHarmful := func(p LoadBalancerProblem) bool { return status.Problems[p.Type] != status.Harmless }
	isServing := meaning == status.Ready || meaning == status.Failed && len(lb.Problems) > 0
	switch {
	case meaning == status.Deleting:
		return meaning
	case slices.ContainsFunc(lb.Problems, isHarmful):
		return status.Failed
	case !isServing:
		return meaning
	case !lb.Private && !lb.ExternalIP.IsValid():
		return status.Changing
	}
	return status.Ready
}

// Err returns [ErrFailed], with the Problems, if the balancer has any other than targets that do
// not answer, or is in "ERROR" without a reason. A balancer that cannot be built may stay "PENDING",
// so Problems count in every status but "TERMINATING". The error also matches [ErrQuotaExceeded]
// or [ErrNoCapacity] where a problem says so.
func (lb *LoadBalancer) Err() error {
	return newError("", describe(kind.LoadBalancer, lb.Name), lb.failure())
}

func (lb *LoadBalancer) failure() error {
	if lb.meaning() != status.Failed {
		return nil
	}
	reasons := make([]string, len(lb.Problems))
	for i, p := range lb.Problems {
		reasons[i] = strings.TrimSpace(p.Type + " " + p.Description)
	}
	failure := transport.Failure(ErrFailed, strings.Join(reasons, "; "))
	for _, p := range lb.Problems {
		switch status.Problems[p.Type] {
		case status.OverQuota:
			failure.Kinds = append(failure.Kinds, ErrQuotaExceeded)
		case status.NoCapacity:
			failure.Kinds = append(failure.Kinds, ErrNoCapacity)
		}
	}
	return failure
}

func (lb *LoadBalancer) summary() ledger.Summary {
	// The cloud goes on building a pending balancer, whatever problems it has.
	meaning := status.Balancers[lb.Status]
	return ledger.Summary{
		ID: lb.Name, Name: lb.Name, Labels: lb.Labels, Status: lb.Status,
		Creating: meaning == status.Creating, Deleting: meaning == status.Deleting,
	}
}

package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stackit-machinery/machinery/stackit"
)

// A need is how much of a quota must be free when a run starts.
type need struct {
	name   string
	quota  stackit.Quota
	amount int
}

// The cloud runs two small servers for each load balancer. The fake counts them,
// with their NICs, volumes and groups, against the project's quotas.
const (
	balancerVCPUs  = 2 * maxBalancers
	balancerRAMMiB = balancerVCPUs * 4096
)

// fullRunNeeds returns the most that a run of all cases holds at a time on the
// fake, with a little to spare. The size of a server is not known yet, so it
// counts as one vCPU: see serverNeeds.
func fullRunNeeds(q *stackit.Quotas) []need {
	needs := []need{
		{"vCPUs, even with one for each server", q.VCPUs, maxServers + balancerVCPUs},
		{"networks", q.Networks, 8},
		{"NICs", q.NICs, 16},
		{"public IPs", q.PublicIPs, 8},
		{"volumes", q.Volumes, 20},
		{"GB of volumes", q.VolumeGB, 320},
		{"security groups", q.SecurityGroups, 18},
		{"security group rules", q.SecurityGroupRules, 50},
	}
	// The zero Quota is a service that the first create may yet enable.
	if q.LoadBalancers != (stackit.Quota{}) {
		needs = append(needs, need{name: "load balancers", quota: q.LoadBalancers, amount: maxBalancers})
	}
	return needs
}

// serverNeeds returns what a run's servers need, from the quotas before and
// after the first one was created.
func serverNeeds(before, after *stackit.Quotas) []need {
	vCPUs := after.VCPUs.Used - before.VCPUs.Used
	ram := after.RAMMiB.Used - before.RAMMiB.Used
	return []need{
		{fmt.Sprintf("vCPUs, with %d for each server of this -machine-type", vCPUs), before.VCPUs, maxServers*vCPUs + balancerVCPUs},
		{fmt.Sprintf("MiB of RAM, with %d for each server of this -machine-type", ram), before.RAMMiB, maxServers*ram + balancerRAMMiB},
	}
}

func quotaAdvice() string {
	return "raise it, or free what uses it (" + sweepCommand(everyRun) + " deletes what earlier runs left)"
}

// checkRoom returns one error that lists every need that is not met.
func checkRoom(needs []need) error {
	var short strings.Builder
	for _, n := range needs {
		free := max(n.quota.Limit-n.quota.Used, 0)
		if n.quota.Limit >= 0 && free < n.amount {
			fmt.Fprintf(&short, "\n  %s: the run needs %d, and %d of %d are free", n.name, n.amount, free, n.quota.Limit)
		}
	}
	if short.Len() == 0 {
		return nil
	}
	return fmt.Errorf("the project's quota is too low: %s%s", quotaAdvice(), &short)
}

// stoppingOnQuota returns the observer with a hook that stops the run when a
// quota is used up. The preflight cannot rule that out: it does not know what
// selected cases need, and the project may have other users.
func stoppingOnQuota(observer stackit.Observer, stop context.CancelCauseFunc) stackit.Observer {
	theirs := observer.OperationEnd
	observer.OperationEnd = func(ctx context.Context, op stackit.Operation) {
		if errors.Is(op.Err, stackit.ErrQuotaExceeded) {
			stop(setupError{fmt.Errorf("a quota of the project is used up: %s\n  %w", quotaAdvice(), op.Err)})
		}
		if theirs != nil {
			theirs(ctx, op)
		}
	}
	return observer
}

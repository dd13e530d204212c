package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/stackit"
)

// The labels on all that a run creates. The keys have no "/", so they are the
// same on a load balancer as on other resources.
const (
	suiteLabel = "conformance-suite"
	suiteName  = "stackit-machinery"
	runLabel   = "conformance-run"
	scopeLabel = "conformance-case"
)

const (
	runIDLength = 8
	// everyRun is the run ID that makes a sweep select all runs.
	everyRun = "all"
	// maxSweeps is above one because a sweep's lists can miss a resource, and a
	// delete can fail once.
	maxSweeps = 4
)

func sweepCommand(runID string) string { return "go test ./conformance -real -sweep " + runID }

func runSelection(runID string) stackit.SweepSpec {
	labels := stackit.Labels{suiteLabel: suiteName}
	if runID != everyRun {
		labels[runLabel] = runID
	}
	return stackit.SweepSpec{Labels: labels}
}

// sweepRun deletes all that a run made. It succeeds only when a listing of every
// kind has come back empty.
func sweepRun(ctx context.Context, client *stackit.Client, runID string, pause time.Duration) error {
	var last *stackit.SweepPlan
	var err error
	for range maxSweeps {
		var plan *stackit.SweepPlan
		if plan, err = client.Sweep(ctx, runSelection(runID)); plan != nil {
			last = plan
		}
		if err == nil && len(plan.Delete)+len(plan.Spare) == 0 {
			return nil
		}
		if batch.Sleep(ctx, pause) != nil {
			break
		}
	}
	if err != nil {
		sweepBilledKinds(ctx, client, runID)
		if plan, err := client.PlanSweep(ctx, runSelection(runID)); err == nil {
			last = plan
		}
	}
	left := fmt.Errorf("run %s may have left resources; delete them with: %s", runID, sweepCommand(runID))
	if last != nil {
		left = fmt.Errorf("%w\nthe last listing showed:\n%v", left, last)
	}
	return errors.Join(left, err)
}

// sweepBilledKinds sweeps each kind that costs money on its own. A sweep stops
// at the first kind that fails, so a load balancer that cannot be deleted would
// otherwise keep all the servers running.
func sweepBilledKinds(ctx context.Context, client *stackit.Client, runID string) {
	for _, kind := range []stackit.ResourceKind{stackit.KindLoadBalancer, stackit.KindServer, stackit.KindPublicIP, stackit.KindVolume} {
		spec := runSelection(runID)
		spec.Kinds = []stackit.ResourceKind{kind}
		_, _ = client.Sweep(ctx, spec) // The caller reports the first failure, and what is left.
	}
}

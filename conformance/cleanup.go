package conformance

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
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

// listLagPolls is for how many poll intervals a list may lack what a case created just before it was cut short.
const listLagPolls = 15

// cleanUp deletes all that the run made. A case that was cut short has not waited for its last
// create to be listed, so the run then sweeps again when lists have had time to show that.
func (s *suite) cleanUp(ctx context.Context, wasCutShort bool) error {
	listedBy := s.routes.lastCreate().Add(listLagPolls * s.pollInterval())
	mayMissSome := wasCutShort && time.Now().Before(listedBy)
	s.sweepSlowKinds(ctx)
	err := sweepRun(ctx, s.client, s.id, s.pollInterval())
	if err == nil && mayMissSome {
		_ = batch.Sleep(ctx, time.Until(listedBy)) // The sweep reports an ended context.
		err = sweepRun(ctx, s.client, s.id, s.pollInterval())
	}
	return errors.Join(err, s.removeKeyPairs(ctx), s.bootVolumes.removeLeft(ctx, s.client, s.pollInterval()))
}

// sweepSlowKinds deletes the run's balancers and servers at the same time. One sweep would take them in turn.
func (s *suite) sweepSlowKinds(ctx context.Context) {
	var wg sync.WaitGroup
	for _, kind := range []stackit.ResourceKind{stackit.KindLoadBalancer, stackit.KindServer} {
		wg.Go(func() { sweepKind(ctx, s.client, s.id, kind) })
	}
	wg.Wait()
}

// sweepKind has no result. The sweep of the whole run reports the first failure, and what is left.
func sweepKind(ctx context.Context, client *stackit.Client, runID string, kind stackit.ResourceKind) {
	spec := runSelection(runID)
	spec.Kinds = []stackit.ResourceKind{kind}
	_, _ = client.Sweep(ctx, spec)
}

// sweepRun deletes all that a run made. It succeeds only when a listing of every
// kind has come back empty.
func sweepRun(ctx context.Context, client *stackit.Client, runID string, pause time.Duration) error {
	var last *stackit.SweepPlan
	var err error
	for range maxSweeps {
		var plan *stackit.SweepPlan
		plan, err = client.Sweep(ctx, runSelection(runID))
		if plan != nil {
			last = plan
		}
		var found int
		if err == nil {
			found, err = removeUnswept(ctx, client, runID)
		}
		if err == nil && found+len(plan.Delete)+len(plan.Spare) == 0 {
			return nil
		}
		if batch.Sleep(ctx, pause) != nil {
			break
		}
	}
	if err != nil {
		sweepBilledKinds(ctx, client, runID)
		plan, planErr := client.PlanSweep(ctx, runSelection(runID))
		if planErr == nil {
			last = plan
		}
	}
	left := fmt.Errorf("run %s may have left resources; delete them with: %s", runID, sweepCommand(runID))
	if last != nil {
		left = fmt.Errorf("%w\nthe last listing showed:\n%v", left, last)
	}
	return errors.Join(left, err)
}

// removeKeyPairs deletes by name the key pairs of cases that ended early. A role may be allowed to
// create one and not to list it, and then sweepRun does not see it.
func (s *suite) removeKeyPairs(ctx context.Context) (err error) {
	for name := range s.keyPairNames.Range {
		err = errors.Join(err, s.removeKeyPair(ctx, name.(string)))
	}
	return err
}

func (s *suite) removeKeyPair(ctx context.Context, name string) error {
	err := s.client.DeleteKeyPair(ctx, name)
	if err == nil {
		return nil
	}
	// Ensure reads before it creates, so a role that may not read the key pair has not made it.
	_, readErr := s.client.GetKeyPair(ctx, name)
	if errors.Is(readErr, stackit.ErrKeyPairNotFound) || errors.Is(readErr, stackit.ErrForbidden) {
		return nil
	}
	return fmt.Errorf("run %s may have left the key pair %s: %w", s.id, name, err)
}

// removeUnswept deletes the run's key pairs and credentials, which a sweep does not, and returns
// how many it has found. A role that may not list credentials cannot have made any; for key pairs,
// see removeKeyPairs.
func removeUnswept(ctx context.Context, client *stackit.Client, runID string) (found int, _ error) {
	keyPairs, keyErr := client.ListKeyPairs(ctx, stackit.Filter{Labels: runSelection(runID).Labels})
	credentials, credentialErr := client.ListLoadBalancerCredentials(ctx, stackit.Filter{All: true})
	errs := slices.DeleteFunc([]error{keyErr, credentialErr}, func(err error) bool { return errors.Is(err, stackit.ErrForbidden) })
	for _, keyPair := range keyPairs {
		found++
		errs = append(errs, client.DeleteKeyPair(ctx, keyPair.Name))
	}
	// A credential has no labels, so only its name tells whose it is.
	for _, credential := range credentials {
		match := credentialName.FindStringSubmatch(credential.Name)
		if match != nil && (runID == everyRun || runID == match[1]) {
			found++
			errs = append(errs, client.DeleteLoadBalancerCredential(ctx, credential.ID))
		}
	}
	return found, errors.Join(errs...)
}

var credentialName = regexp.MustCompile(fmt.Sprintf(`^conformance-([a-z2-7]{%d})-[a-z0-9-]+-c$`, runIDLength))

// sweepBilledKinds sweeps each kind that costs money on its own. A sweep stops
// at the first kind that fails, so a load balancer that cannot be deleted would
// otherwise keep all the servers running.
func sweepBilledKinds(ctx context.Context, client *stackit.Client, runID string) {
	for _, kind := range []stackit.ResourceKind{stackit.KindLoadBalancer, stackit.KindServer, stackit.KindPublicIP, stackit.KindVolume} {
		sweepKind(ctx, client, runID, kind)
	}
}

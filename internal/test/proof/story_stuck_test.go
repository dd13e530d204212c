package proof

import (
	"context"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// stuckStory removes something whose deletes never work. The caller must be told,
// and must succeed once they do.
func stuckStory(a *actor) func() {
	sweep := a.sweep(stackit.SweepSpec{Labels: a.cluster})
	var fault fake.Fault
	var remove flow
	switch a.IntN(5) {
	case 0:
		ours := a.cloud.SeedMigratedMachine(a.name, a.network)
		fault = fake.Fault{Op: fake.OpDeleteVolume, Resource: ours.Volume.ID, Effect: pick(a.dice, fake.IgnoreDelete(), fake.FailDelete(""))}
		remove = a.serverTeardown(stackit.Teardown{Name: a.name, Identity: identity(a.name), NetworkID: a.network, Migrated: true})
	case 1:
		spec := twoPools(a.name, a.network)
		spec.Labels = a.cluster
		fault = fake.Fault{Op: fake.OpDeleteLoadBalancer, Resource: a.cloud.SeedLoadBalancer(spec).Name, Effect: fake.IgnoreDelete()}
		remove = pick(a.dice, a.balancerTeardown(a.name, spec.Identity), sweep)
	default:
		id := a.cloud.SeedServer(a.machineSpec(a.name, a.network)).ID
		fault = fake.Fault{Op: fake.OpDeleteServer, Resource: id, Effect: pick(a.dice, fake.IgnoreDelete(), fake.FailDelete(""), fake.APIError(404, ""))}
		remove = pick(a.dice, a.serverTeardown(stackit.Teardown{ServerID: pick(a.dice, id, ""), Identity: identity(a.name)}), sweep)
	}
	// It comes before the random faults, so that none of them lets a delete through.
	lift := a.inject(fault)

	return func() {
		a.retryUntil(stackit.ErrFailed, time.Hour, func(ctx context.Context, c *stackit.Client) error {
			err := remove(ctx, c)
			// Random refusals can end every call before it has used up its attempts.
			if errors.Is(err, stackit.ErrForbidden) || errors.Is(err, stackit.ErrConflict) {
				return stackit.ErrFailed
			}
			return err
		})
		lift()
		a.retry(remove)
		a.referee.Gone(fault.Resource)
	}
}

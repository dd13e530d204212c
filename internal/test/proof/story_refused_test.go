package proof

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// refusedStory has a gateway reject a create that the API has carried out. The server has booted
// before any read shows it, so only the memory of that create tells that its 404 may be false.
// If lists lag, a second is made, which must then be withdrawn.
func refusedStory(a *actor) func() {
	spec := a.machineSpec(a.name, a.seedNetwork("10.11.0.0/24", nil))
	r := a.newRace(stackit.KindServer, spec.Identity).join(a, provisioning(spec))
	ensureAndRead := func(ctx context.Context, c *stackit.Client) error {
		server, _, err := c.EnsureServer(ctx, spec)
		if err != nil {
			return err
		}
		r.declare(result{id: server.ID, isReady: server.Ready()})
		server, err = c.GetServer(ctx, server.ID)
		if err == nil {
			r.declare(result{id: server.ID, isReady: server.Ready()})
		}
		return err
	}

	return func() {
		a.inject(fake.Fault{Op: fake.OpCreateServer, Resource: a.name, Count: 1, AfterCommit: true, Effect: fake.APIError(403, "")})
		// These calls are one flow, because a restart would lose that memory.
		err := r.once(func(ctx context.Context, c *stackit.Client) error {
			_ = errOf(c.EnsureServer(ctx, spec))
			a.finishBoot(a.name)
			return ensureAndRead(ctx, c)
		})
		if errors.Is(err, stackit.ErrNotFound) {
			a.problem("false absence: %v", err)
		}
		_, _ = r.converge() // Its last call is judged later.
		r.race.finish(a)
	}
}

// finishBoot makes the servers with the name active at once.
func (w *world) finishBoot(name string) {
	for _, server := range w.cloud.Servers() {
		if server.Name != name {
			continue
		}
		if err := w.cloud.SetServerStatus(server.ID, stackit.ServerStatusActive, ""); err != nil {
			panic(err)
		}
	}
}

package proof

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

// powerStory stops a server, renames it by a request of its own, and starts it again. What a
// call has reported must still hold once every late request has landed.
func powerStory(a *actor) func() {
	id := a.cloud.SeedServer(a.machineSpec(a.name, a.network)).ID
	truth := func() *stackit.Server {
		servers := a.cloud.Servers()
		return servers[slices.IndexFunc(servers, func(s *stackit.Server) bool { return s.ID == id })]
	}
	stop := func(a *actor) {
		a.retry(func(ctx context.Context, c *stackit.Client) error { return errOf(c.StopServer(ctx, id)) })
	}

	return func() {
		a.together(stop, stop)
		a.retry(func(ctx context.Context, c *stackit.Client) error { return c.WaitServerStopped(ctx, id) })
		if truth().Status != stackit.ServerStatusInactive {
			a.problem("false success: server %s is %s after its stop", a.name, truth().Status)
		}

		rename := stackit.Request{Method: http.MethodPatch, Path: "/servers/" + id, Body: map[string]string{"name": a.name + "-renamed"}}
		a.retry(func(ctx context.Context, c *stackit.Client) error { return c.Do(ctx, rename, nil) })
		if truth().Name != a.name+"-renamed" {
			a.problem("false success: server %s has not been renamed", a.name)
		}

		a.retry(func(ctx context.Context, c *stackit.Client) error { return errOf(c.StartServer(ctx, id)) })
		time.Sleep(maxLate + a.opts.BootTime + a.opts.BootSpread)
		// A new process does not know of its predecessor's stop.
		if !truth().Ready() && !a.on.hasRestarted() {
			a.problem("false success: server %s is %s after its start", a.name, truth().Status)
		}
	}
}

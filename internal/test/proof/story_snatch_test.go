package proof

import (
	"context"
	"sync"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// snatchStory has a stranger take a NIC or public IP just after its delete has
// failed, so a retry that does not read again cuts the stranger off. Nothing can
// be promised if the stranger comes between the read and the delete.
func snatchStory(a *actor) func() {
	sweep := a.sweep(stackit.SweepSpec{Labels: a.cluster})
	var id string
	var remove flow
	var snatch func()
	if a.oneIn(2) {
		id = a.cloud.SeedNIC(stackit.NICSpec{Identity: identity(a.name), Labels: a.cluster, NetworkID: a.network}).ID
		remove = pick(a.dice, sweep, a.serverTeardown(stackit.Teardown{Identity: identity(a.name), NetworkID: a.network}),
			func(ctx context.Context, c *stackit.Client) error { return c.DeleteNIC(ctx, id) })
		snatch = func() { a.cloud.SeedServer(stackit.ServerSpec{NICIDs: []string{id}}) }
	} else {
		ip := a.cloud.SeedPublicIP(stackit.PublicIPSpec{Labels: a.cluster})
		id = ip.ID
		remove = pick(a.dice, sweep, func(ctx context.Context, c *stackit.Client) error { return c.DeletePublicIP(ctx, id) })
		theirs := twoPools(a.name+"-stranger", a.seedNetwork("10.5.0.0/24", nil))
		theirs.StaticIP = ip.IP
		snatch = func() { a.cloud.SeedLoadBalancer(theirs) }
	}
	a.inject(fake.Fault{Resource: id, WritesOnly: true, Count: 1, Effect: pick(a.dice, fake.GatewayText(503), fake.ConnReset(), fake.RateLimit(0))})
	snatch = sync.OnceFunc(snatch)
	a.cloud.AfterCall(func(call fake.Call) {
		if call.Write && call.Resource == id {
			snatch()
		}
	})

	return func() { a.retry(allowing(stackit.ErrInUse, remove)) }
}

package proof

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

// A nicSource is where a machine's NIC comes from.
type nicSource int

const (
	// cloudNIC is made by the cloud, and goes with the server.
	cloudNIC nicSource = iota
	// ensuredNIC is ensured with the machine's identity, and is a leftover.
	ensuredNIC
	// suppliedNIC is the user's, and stays.
	suppliedNIC
)

// A machine is what one identity is made of. It does not change during a story.
type machine struct {
	spec   stackit.ServerSpec
	source nicSource
	// addr is the address of a supplied NIC.
	addr netip.Addr
}

// machineStory makes a machine and tears it down, once or twice under one identity.
// The machine may be complete, booting, failed or half made when it goes.
func machineStory(a *actor) func() {
	m := machine{spec: a.machineSpec(a.name, a.network), source: pick(a.dice, cloudNIC, ensuredNIC, ensuredNIC, suppliedNIC)}
	if m.source == suppliedNIC {
		nic := a.cloud.SeedNIC(stackit.NICSpec{Name: a.name, NetworkID: a.network})
		m.spec, m.addr = onNIC(m.spec, nic.ID), nic.IPv4
		a.referee.Keep(nic.ID)
	}
	if a.oneIn(3) {
		volume := a.cloud.SeedVolume(stackit.VolumeSpec{Name: a.name, Identity: m.spec.Identity, Zone: zone})
		if a.oneIn(2) {
			m.spec.VolumeIDs = []string{volume.ID}
		} else {
			m.spec.ImageID, m.spec.BootVolume.VolumeID = "", volume.ID
		}
		a.referee.Keep(volume.ID)
	}
	if a.oneIn(3) {
		m.spec.SecurityGroups = []string{a.cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID}
		m.spec.AllowedAddresses = []netip.Prefix{podCIDR}
	}
	if a.oneIn(5) {
		m.spec.Zone = fullZone
	}
	a.referee.Unique(stackit.KindServer, m.spec.Identity)
	a.referee.Unique(stackit.KindNIC, m.spec.Identity)

	return func() {
		reuse := func() {}
		for range pick(a.dice, 1, 1, 2) {
			reuse()
			var id string
			if a.oneIn(4) {
				_ = a.within(a.upTo(5*time.Second), m.ensure(a, m.spec, false, new(instance))) // Any outcome will do.
			} else {
				id = m.run(a)
			}
			reuse = m.tearDown(a, id)
		}
	}
}

// An instance is one server of a machine. Its address may not be known yet.
type instance struct {
	id   string
	addr netip.Addr
}

// ensure returns a flow that makes the machine, and waits for its boot if asked to.
func (m machine) ensure(a *actor, spec stackit.ServerSpec, wait bool, made *instance) flow {
	return func(ctx context.Context, c *stackit.Client) error {
		spec, addr := spec, m.addr
		if m.source == ensuredNIC {
			nic, _, err := c.EnsureNIC(ctx, stackit.NICSpec{Identity: spec.Identity, Labels: spec.Labels, NetworkID: a.network})
			if err != nil {
				return err
			}
			spec, addr = onNIC(spec, nic.ID), nic.IPv4
		}
		ensure := c.EnsureServer
		if wait {
			ensure = c.ProvisionServer
		}
		began := time.Now()
		server, _, err := ensure(ctx, spec)
		a.checkPresence(began, err)
		hasFailed := errors.Is(err, stackit.ErrServerFailed) || err == nil && server.Err() != nil
		if hasFailed && spec.Zone != fullZone && !a.blindUntil().IsZero() {
			return replaceFailed(ctx, c, spec)
		}
		if err != nil {
			return err
		}
		if nic, ok := server.NICIn(a.network); ok && nic.IPv4.IsValid() {
			addr = nic.IPv4
		}
		*made = instance{server.ID, addr}
		return nil
	}
}

// replaceFailed does what a controller would. A killed process's create can land after its
// successor's, find their NIC taken and fail, and yet be the twin that stays.
func replaceFailed(ctx context.Context, c *stackit.Client, spec stackit.ServerSpec) error {
	server, err := c.FindServer(ctx, spec.Identity)
	if err == nil && server.Err() != nil {
		err = c.TeardownServer(ctx, stackit.Teardown{ServerID: server.ID})
	}
	return cmp.Or(err, stackit.ErrNotReady)
}

// run has up to three callers make the machine at once, lets it serve for a
// moment, and returns its ID.
func (m machine) run(a *actor) (id string) {
	wait := a.oneIn(2)
	if wait && m.spec.Zone == fullZone {
		a.retryUntil(stackit.ErrServerFailed, retryLimit, m.ensure(a, m.spec, true, new(instance)))
		wait = false
	}
	made := make([]instance, pick(a.dice, 1, 1, 2, 3))
	var callers []func(*actor)
	for i := range made {
		spec := m.spec
		if i > 0 && a.oneIn(2) {
			// The labels are the same, but more of them are the identity.
			spec.Identity, spec.Labels = maps.Clone(spec.Identity), nil
			maps.Copy(spec.Identity, a.cluster)
		}
		callers = append(callers, func(a *actor) {
			time.Sleep(a.zeroOrUpTo(time.Second))
			a.retry(m.ensure(a, spec, wait, &made[i]))
		})
	}
	a.together(callers...)

	addr := made[0].addr
	if addr.IsValid() && !a.hasLostItsNIC(made[0]) {
		defer a.serve(stackit.Target{Name: a.name, IP: addr}, a.pools[:1+a.IntN(2)]...)()
		if a.oneIn(2) {
			a.audit(addr)
		}
	}
	time.Sleep(a.zeroOrUpTo(15 * time.Second))
	return made[0].id
}

// hasLostItsNIC reports whether a server has failed without the NIC that it was given, because
// its twin had that. The address is then no server's.
func (a *actor) hasLostItsNIC(server instance) bool {
	isNotHeld := func(nic *stackit.NIC) bool {
		return nic.NetworkID == a.network && nic.IPv4 == server.addr && nic.ServerID != server.id
	}
	return a.opts.Assume.AcceptNICOfBootingServer && !a.blindUntil().IsZero() && slices.ContainsFunc(a.cloud.NICs(), isNotHeld)
}

// audit checks that the story's own target is not called stale, and the stranger's is.
func (a *actor) audit(own netip.Addr) {
	a.retry(func(ctx context.Context, c *stackit.Client) error {
		isBlind := time.Now().Before(a.blindUntil())
		stale, err := c.AuditTargets(ctx, a.pools[0], a.cluster)
		has := func(addr netip.Addr) bool {
			return slices.ContainsFunc(stale, func(t stackit.Target) bool { return t.IP == addr })
		}
		if err == nil && (has(own) && !isBlind || !has(a.anchor)) {
			a.problem("false audit: %s has %s, and stale are %v", a.name, own, stale)
		}
		return err
	})
}

// tearDown removes the machine. Nothing of it may appear until reuse is called.
func (m machine) tearDown(a *actor, id string) (reuse func()) {
	if !a.blindUntil().IsZero() {
		id = "" // It may have a twin, which a teardown by ID spares.
	}
	t := stackit.Teardown{
		ServerID: pick(a.dice, id, ""), Name: pick(a.dice, a.name, ""), NetworkID: pick(a.dice, a.network, a.network, ""),
		Identity: m.spec.Identity, Pools: a.pools,
	}
	began := time.Now()
	a.retry(a.serverTeardown(t))
	a.mayHaveLeftTarget = a.mayHaveLeftTarget || began.Before(a.blindUntil())
	if !a.mayHaveLeftTarget {
		a.checkWithdrawn(a.name)
	}
	reuse = a.referee.AllGone(stackit.KindServer, t.Identity)
	if t.NetworkID != "" {
		reuse = all(reuse, a.referee.AllGone(stackit.KindNIC, t.Identity))
	}
	return reuse
}

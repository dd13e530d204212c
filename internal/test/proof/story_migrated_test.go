package proof

import (
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

// migratedStory tears down a machine that is known only by its name, while a
// stranger may have one of that name.
func migratedStory(a *actor) func() {
	ours := a.cloud.SeedMigratedMachine(a.name, a.network)
	serverExists := !a.oneIn(4)
	var err error
	switch {
	case !serverExists:
		err = a.cloud.Remove(ours.Server.ID)
	case a.oneIn(4):
		err = a.cloud.SetServerStatus(ours.Server.ID, stackit.ServerStatusError, "the host is down")
	}
	if err != nil {
		panic(err)
	}
	hasNamesake := !a.oneIn(4)
	undecidable := hasNamesake && a.seedNamesake()
	t := stackit.Teardown{Name: a.name, Identity: identity(a.name), NetworkID: a.network, Migrated: true, Pools: a.pools}
	if a.oneIn(4) {
		t.ServerID = ours.Server.ID
	}

	return func() {
		if serverExists && a.oneIn(2) {
			a.serve(stackit.Target{Name: a.name, IP: ours.NIC.IPv4}, a.pools...)()
		}
		time.Sleep(a.zeroOrUpTo(time.Minute))
		remove := a.serverTeardown(t)
		if undecidable {
			remove = allowing(stackit.ErrAmbiguous, remove)
		}
		a.retry(remove)
		a.referee.Gone(ours.Server.ID)
		a.checkWithdrawn(a.name)
		// Beside a namesake, a leftover is only what this process saw on the server.
		if !hasNamesake || serverExists && !a.main.hasRestarted() {
			a.referee.Gone(ours.NIC.ID, ours.Volume.ID)
		}
	}
}

// seedNamesake gives a stranger a machine with the story's name. It is in another
// network, or else it has an identity of its own. It is undecidable if its boot
// fails before it has a NIC, so that nothing shows its network.
func (a *actor) seedNamesake() (undecidable bool) {
	// The range is that of the shared network, so the addresses repeat too.
	elsewhere := a.seedNetwork("10.0.0.0/24", nil)
	spec := a.machineSpec(a.name, elsewhere)
	spec.Identity, spec.Labels = stackit.Labels{"example.org/stranger": a.name}, nil
	if a.oneIn(4) {
		spec.Identity, spec.NetworkID = identity(a.name+"-stranger"), a.network
	}
	if a.oneIn(2) {
		spec = onNIC(spec, a.cloud.SeedNIC(stackit.NICSpec{Name: a.name, NetworkID: spec.NetworkID}).ID)
	}
	if a.oneIn(2) {
		spec.ImageID, spec.BootVolume.VolumeID = "", a.cloud.SeedVolume(stackit.VolumeSpec{Name: a.name, Zone: zone}).ID
	}
	if a.oneIn(4) {
		a.referee.Foreign(a.cloud.SeedServer(spec).ID, a.cloud.SeedVolume(stackit.VolumeSpec{Name: a.name, Zone: zone}).ID)
	} else {
		spec.Zone = pick(a.dice, zone, fullZone)
		a.referee.Foreign(a.strangerBoots(spec))
	}
	a.referee.Foreign(append(spec.NICIDs, spec.BootVolume.VolumeID)...)
	return spec.Zone == fullZone && len(spec.NICIDs) == 0
}

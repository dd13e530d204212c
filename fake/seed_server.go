package fake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// SeedServer adds an ACTIVE server, as described at [Project.SeedNetwork]. The
// spec needs NetworkID or NICIDs; the rest defaults to the name "server",
// [MachineType] and [ImageID]. Its security groups and allowed addresses are on
// all of its NICs. It looks like one that [stackit.Client.ProvisionServer] has made.
func (p *Project) SeedServer(spec stackit.ServerSpec) *stackit.Server {
	return seed(p, "SeedServer", spec.ID, serverOf, func() (sim.Server, error) {
		req, err := serverRequest(spec)
		if err != nil {
			return sim.Server{}, err
		}
		server, err := p.sim.CreateServer(req)
		if err != nil {
			return sim.Server{}, err
		}
		if server.ErrorMessage != "" {
			return sim.Server{}, errors.New(server.ErrorMessage)
		}
		if err := p.sim.ExtendNICs(server.ID, spec.SecurityGroups, mapSlice(spec.AllowedAddresses, netip.Prefix.String)); err != nil {
			return sim.Server{}, err
		}
		return p.sim.Server(server.ID)
	})
}

// defaultBootVolumeGB is what the client asks for.
const defaultBootVolumeGB = 20

func serverRequest(spec stackit.ServerSpec) (sim.ServerRequest, error) {
	boot := spec.BootVolume
	req := sim.ServerRequest{
		Name: cmp.Or(spec.Name, "server"), Labels: labelPatch(spec.Identity, spec.Labels),
		MachineType: cmp.Or(spec.MachineType, MachineType), AvailabilityZone: spec.Zone,
		BootVolume: &sim.BootVolumeRequest{
			Size: optional(boot.SizeGB), PerformanceClass: optional(boot.PerformanceClass), DeleteOnTermination: boot.VolumeID == "",
		},
		Volumes: spec.VolumeIDs, Networking: sim.Networking{NetworkID: spec.NetworkID, NICIDs: spec.NICIDs},
		SecurityGroups: spec.SecurityGroups, KeypairName: spec.KeyPairName, AffinityGroup: spec.AffinityGroupID,
		ConfigDrive: spec.ConfigDrive, UserData: slices.Clone(spec.UserData),
		ServiceAccountMails: slices.Clone(spec.ServiceAccountMails),
	}
	if boot.DeleteWithServer != nil {
		req.BootVolume.DeleteOnTermination = *boot.DeleteWithServer
	}
	imageID := cmp.Or(spec.ImageID, ImageID)
	switch {
	case boot.Ephemeral:
		req.ImageID = imageID
		req.BootVolume = nil
	case boot.VolumeID != "":
		req.BootVolume.Source = &sim.Source{Type: sim.SourceVolume, ID: boot.VolumeID}
	default:
		req.BootVolume.Source = &sim.Source{Type: sim.SourceImage, ID: imageID}
		req.BootVolume.Size = new(cmp.Or(boot.SizeGB, defaultBootVolumeGB))
	}
	if spec.ProvisionAgent != nil {
		req.Agent = &sim.Agent{Provisioned: new(*spec.ProvisionAgent)}
	}
	if len(spec.Metadata) > 0 {
		req.Metadata = sim.MetadataPatch{}
	}
	for key, value := range spec.Metadata {
		raw, err := json.Marshal(value)
		if err != nil {
			return req, fmt.Errorf("metadata %q: %w", key, err)
		}
		req.Metadata[key] = new(json.RawMessage(raw))
	}
	return req, nil
}

// MigratedMachine is a machine that was made through OpenStack.
type MigratedMachine struct {
	// Server is the machine's server.
	Server *stackit.Server
	// NIC is the server's only NIC.
	NIC *stackit.NIC
	// Volume is the server's boot volume.
	Volume *stackit.Volume
}

// SeedMigratedMachine adds a machine as the OpenStack provider left it: a server,
// a NIC and a boot volume that all have this name and no labels. The NIC and the
// volume outlive the server. It panics on a bad name or an unknown network.
func (p *Project) SeedMigratedMachine(name, networkID string) MigratedMachine {
	nic := p.SeedNIC(stackit.NICSpec{Name: name, NetworkID: networkID})
	volume := p.SeedVolume(stackit.VolumeSpec{Name: name, ImageID: ImageID})
	machine := MigratedMachine{Server: p.SeedServer(stackit.ServerSpec{
		Name: name, NICIDs: []string{nic.ID}, BootVolume: stackit.BootVolume{VolumeID: volume.ID},
	})}
	// Both are read again, now that they are attached.
	p.sim.Direct(func() {
		wireNIC, nicErr := p.sim.NIC(nic.ID)
		wireVolume, volumeErr := p.sim.Volume(volume.ID)
		panicOnError("SeedMigratedMachine", errors.Join(nicErr, volumeErr))
		machine.NIC = nicOf(wireNIC)
		machine.Volume = volumeOf(wireVolume)
	})
	return machine
}

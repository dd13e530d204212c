package fake

import (
	"encoding/json"
	"slices"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// Bodies returns the bodies of the write requests that the cloud has received, in the order of
// their arrival and whatever became of them. If ops are given, it returns only theirs.
//
// Only the latest 16 MiB are kept, and [Cloud.ClearCalls] discards them. Token requests are left
// out. A body may hold user data or a password, which is why no [Call] or dump has one.
func (c *Cloud) Bodies(ops ...Op) [][]byte {
	return c.sim.Bodies(mapSlice(ops, func(op Op) string { return string(op) }))
}

// ServerSpec returns what a server's create asked for, whatever has changed since, or an error if
// the server does not exist. The API does not tell labels apart, so all are in Labels. A field that
// the request left out is zero; allowed addresses always are, as they are set on the NIC later.
func (p *Project) ServerSpec(serverID string) (spec stackit.ServerSpec, err error) {
	err = p.runDirect("ServerSpec", serverID, func() error {
		req, err := p.sim.ServerRequest(serverID)
		if err == nil {
			spec, err = specOf(req)
		}
		return err
	})
	return spec, err
}

func specOf(req sim.ServerRequest) (stackit.ServerSpec, error) {
	spec := stackit.ServerSpec{
		Name: req.Name, MachineType: req.MachineType, ImageID: req.ImageID, Zone: req.AvailabilityZone,
		VolumeIDs: slices.Clone(req.Volumes), AffinityGroupID: req.AffinityGroup,
		NetworkID: req.Networking.NetworkID, NICIDs: slices.Clone(req.Networking.NICIDs), SecurityGroups: slices.Clone(req.SecurityGroups),
		UserData: slices.Clone(req.UserData), ConfigDrive: req.ConfigDrive, KeyPairName: req.KeypairName,
		ServiceAccountMails: slices.Clone(req.ServiceAccountMails), BootVolume: stackit.BootVolume{Ephemeral: req.BootVolume == nil},
	}
	boot := req.BootVolume
	if boot != nil {
		spec.BootVolume.DeleteWithServer = new(boot.DeleteOnTermination)
		if boot.Size != nil {
			spec.BootVolume.SizeGB = *boot.Size
		}
		if boot.PerformanceClass != nil {
			spec.BootVolume.PerformanceClass = *boot.PerformanceClass
		}
		if boot.Source != nil && boot.Source.Type == sim.SourceVolume {
			spec.BootVolume.VolumeID = boot.Source.ID
		} else if boot.Source != nil {
			spec.ImageID = boot.Source.ID
		}
	}
	if req.Agent != nil && req.Agent.Provisioned != nil {
		spec.ProvisionAgent = new(*req.Agent.Provisioned)
	}
	// Both are patches on the wire, and plain maps in a spec.
	maps, err := json.Marshal(struct {
		Labels   sim.LabelPatch
		Metadata sim.MetadataPatch
	}{req.Labels, req.Metadata})
	if err != nil {
		return spec, err
	}
	return spec, json.Unmarshal(maps, &spec)
}

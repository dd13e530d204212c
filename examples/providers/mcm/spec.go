package mcm

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/stackit-machinery/machinery/stackit"
)

// A providerSpec is the part of a MachineClass that describes a server.
type providerSpec struct {
	Region      string         `json:"region"`
	MachineType string         `json:"machineType"`
	ImageID     string         `json:"imageId"`
	Labels      stackit.Labels `json:"labels"`
	Networking  struct {
		NetworkID string   `json:"networkId"`
		NICIDs    []string `json:"nicIds"`
	} `json:"networking"`
	AllowedAddresses []string `json:"allowedAddresses"`
	SecurityGroups   []string `json:"securityGroups"`
	UserData         string   `json:"userData"`
	BootVolume       struct {
		Size                int    `json:"size"`
		PerformanceClass    string `json:"performanceClass"`
		DeleteOnTermination *bool  `json:"deleteOnTermination"`
		Source              *struct {
			Type string `json:"type"`
			ID   string `json:"id"`
		} `json:"source"`
	} `json:"bootVolume"`
	Volumes             []string `json:"volumes"`
	KeyPairName         string   `json:"keypairName"`
	AvailabilityZone    string   `json:"availabilityZone"`
	AffinityGroup       string   `json:"affinityGroup"`
	ServiceAccountMails []string `json:"serviceAccountMails"`
	Agent               struct {
		Provisioned *bool `json:"provisioned"`
	} `json:"agent"`
	Metadata map[string]any `json:"metadata"`
}

// serverSpec leaves to the library every check that the library can make.
func (m machine) serverSpec() (spec stackit.ServerSpec, err error) {
	p := m.spec
	spec = stackit.ServerSpec{
		Name: m.name, Identity: m.identity(), Labels: stackit.Labels{},
		MachineType: p.MachineType, ImageID: p.ImageID, VolumeIDs: p.Volumes,
		BootVolume: stackit.BootVolume{
			SizeGB: p.BootVolume.Size, PerformanceClass: p.BootVolume.PerformanceClass,
			// A providerSpec defaults to true even for an existing volume.
			DeleteWithServer: cmp.Or(p.BootVolume.DeleteOnTermination, new(true)),
		},
		Zone: p.AvailabilityZone, AffinityGroupID: p.AffinityGroup,
		NetworkID: p.Networking.NetworkID, NICIDs: p.Networking.NICIDs, SecurityGroups: p.SecurityGroups,
		UserData: m.userData, KeyPairName: p.KeyPairName, ServiceAccountMails: p.ServiceAccountMails,
		ProvisionAgent: p.Agent.Provisioned, Metadata: p.Metadata,
	}
	// The driver's labels go last: a class must not hide its servers from MCM.
	maps.Copy(spec.Labels, p.Labels)
	spec.Labels[machineLabel], spec.Labels[classLabel] = m.name, m.className
	if p.UserData != "" {
		spec.UserData = []byte(p.UserData)
	}
	switch source := p.BootVolume.Source; {
	case source == nil:
	case source.Type == "image":
		spec.ImageID = source.ID
	case source.Type == "volume":
		spec.ImageID, spec.BootVolume.VolumeID = "", source.ID
	default:
		return spec, fmt.Errorf(`%w: bootVolume.source.type is %q, not "image" or "volume"`, stackit.ErrInvalid, source.Type)
	}
	if spec.AllowedAddresses, err = stackit.ParsePrefixes(p.AllowedAddresses); err != nil {
		return spec, fmt.Errorf("allowedAddresses: %w", err)
	}
	return spec, nil
}

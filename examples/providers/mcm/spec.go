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
	AllowedAddresses    []string    `json:"allowedAddresses"`
	SecurityGroups      []string    `json:"securityGroups"`
	UserData            string      `json:"userData"`
	BootVolume          *bootVolume `json:"bootVolume"`
	Volumes             []string    `json:"volumes"`
	KeyPairName         string      `json:"keypairName"`
	AvailabilityZone    string      `json:"availabilityZone"`
	AffinityGroup       string      `json:"affinityGroup"`
	ServiceAccountMails []string    `json:"serviceAccountMails"`
	Agent               struct {
		Provisioned *bool `json:"provisioned"`
	} `json:"agent"`
	Metadata map[string]any `json:"metadata"`
}

type bootVolume struct {
	Size                int    `json:"size"`
	PerformanceClass    string `json:"performanceClass"`
	DeleteOnTermination *bool  `json:"deleteOnTermination"`
	Source              *struct {
		Type string `json:"type"`
		ID   string `json:"id"`
	} `json:"source"`
}

// boot returns the image, if any, and the disk that the class boots from.
func (p providerSpec) boot() (imageID string, boot stackit.BootVolume, err error) {
	v := p.BootVolume
	if v == nil {
		return p.ImageID, stackit.BootVolume{Ephemeral: true}, nil
	}
	// A providerSpec defaults to deletion even for an existing volume.
	boot = stackit.BootVolume{SizeGB: v.Size, PerformanceClass: v.PerformanceClass, DeleteWithServer: cmp.Or(v.DeleteOnTermination, new(true))}
	switch {
	case v.Source == nil:
		imageID = p.ImageID
	case v.Source.Type == "image":
		imageID = v.Source.ID
	case v.Source.Type == "volume":
		boot.VolumeID = v.Source.ID
	default:
		err = fmt.Errorf(`%w: bootVolume.source.type is %q, not "image" or "volume"`, stackit.ErrInvalid, v.Source.Type)
	}
	return imageID, boot, err
}

// serverSpec leaves to the library every check that the library can make.
func (m machine) serverSpec() (spec stackit.ServerSpec, err error) {
	p := m.spec
	spec = stackit.ServerSpec{
		ID: m.id.ServerID(), Name: m.name, Identity: m.identity(), Labels: stackit.Labels{},
		MachineType: p.MachineType, VolumeIDs: p.Volumes,
		Zone: p.AvailabilityZone, AffinityGroupID: p.AffinityGroup,
		NetworkID: p.Networking.NetworkID, NICIDs: p.Networking.NICIDs, SecurityGroups: p.SecurityGroups,
		UserData: m.userData, KeyPairName: p.KeyPairName, ServiceAccountMails: p.ServiceAccountMails,
		ProvisionAgent: p.Agent.Provisioned, Metadata: p.Metadata,
	}
	// The driver's labels go last: a class must not hide its servers from MCM.
	maps.Copy(spec.Labels, p.Labels)
	spec.Labels[machineLabel] = m.name
	spec.Labels[classLabel] = m.className
	if p.UserData != "" {
		spec.UserData = []byte(p.UserData)
	}
	spec.ImageID, spec.BootVolume, err = p.boot()
	if err != nil {
		return spec, err
	}
	spec.AllowedAddresses, err = stackit.ParsePrefixes(p.AllowedAddresses)
	if err != nil {
		return spec, fmt.Errorf("allowedAddresses: %w", err)
	}
	return spec, nil
}

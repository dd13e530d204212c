package stackit

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/iaas"
)

// A ServerSpec describes a server. It needs a Name, an Identity, a MachineType,
// something to boot from, and a NetworkID or NICIDs. Only Labels and
// AllowedAddresses are applied to a server that exists. Printing or logging it
// shows no user data.
type ServerSpec struct {
	// ID names a server that is known to have existed. If it is gone, the result
	// is [ErrServerNotFound] and nothing is created. The rest of the spec is still
	// required. A server that lacks the Identity is returned, but gets no labels.
	ID string
	// Name is a host name of at most 63 characters. It need not be unique.
	Name             string
	Identity, Labels Labels

	MachineType string
	// ImageID is required unless BootVolume.VolumeID is set. It can be compared
	// with an existing server's only if that has an ephemeral disk.
	ImageID    string
	BootVolume BootVolume
	// VolumeIDs are existing volumes to attach. They outlive the server.
	VolumeIDs []string
	// Zone is such as "eu01-1". Without it the cloud picks the costlier metro zone.
	Zone string
	// AffinityGroupID names an existing affinity group.
	AffinityGroupID string

	// NetworkID gives the server a new NIC, which is deleted with it.
	NetworkID string
	// NICIDs are existing NICs to use instead. They outlive the server.
	NICIDs []string
	// SecurityGroups are names or IDs. With NICIDs they are added to those NICs
	// before the create. Under a role that cannot read a NIC they are sent with the
	// create, where the cloud may ignore them; [Client.ProvisionServer] then adds
	// those given by ID after the boot.
	SecurityGroups []string
	// AllowedAddresses are added to the NICs that NetworkID or NICIDs name. A new
	// server has no NIC yet, so use [Client.ProvisionServer], or ensure it again
	// until [Server.Satisfies].
	AllowedAddresses []netip.Prefix

	// UserData is plain; the library encodes it.
	UserData []byte `json:"-"`
	// ConfigDrive offers the user data on a drive, not only over the network.
	ConfigDrive bool
	KeyPairName string
	// ServiceAccountMails holds at most one address, the API's limit.
	ServiceAccountMails []string
	// ProvisionAgent installs the STACKIT agent or not. Nil leaves it to the image.
	ProvisionAgent *bool
	// Metadata is free-form JSON for the server to read.
	Metadata map[string]any
}

// Format implements [fmt.Formatter], leaving out the user data.
func (s ServerSpec) Format(f fmt.State, verb rune) {
	type serverSpec ServerSpec // without this method
	s.UserData = nil
	fmt.Fprintf(f, fmt.FormatString(f, verb), serverSpec(s))
}

// maxMetadataText is the API's limit for a metadata key or value.
const maxMetadataText = 255

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureServer]
// would refuse the spec without asking the cloud.
func (s ServerSpec) Validate() error { return validate(s.checked()) }

func (s ServerSpec) checked() (ServerSpec, error) {
	var k check
	s.ID = k.optionalID("ID", s.ID)
	k.name("Name", s.Name, hostName)
	k.specLabels(s.Identity, s.Labels)
	k.name("MachineType", s.MachineType, resourceName)

	s.ImageID = k.optionalID("ImageID", s.ImageID)
	s.BootVolume = k.bootVolume(s.BootVolume)
	if (s.ImageID == "") == (s.BootVolume.VolumeID == "") {
		k.add("ImageID", "set exactly one of ImageID and BootVolume.VolumeID")
	}
	s.VolumeIDs = k.ids("VolumeIDs", s.VolumeIDs)
	s.Zone = k.zone("Zone", s.Zone)
	s.AffinityGroupID = k.optionalID("AffinityGroupID", s.AffinityGroupID)

	s.NetworkID, s.NICIDs = k.optionalID("NetworkID", s.NetworkID), k.ids("NICIDs", s.NICIDs)
	if (s.NetworkID == "") == (len(s.NICIDs) == 0) {
		k.add("NetworkID", "set exactly one of NetworkID and NICIDs")
	}
	var groups []string
	for i, group := range s.SecurityGroups {
		if id := cleanID(group); isUUID(id) {
			group = id
		}
		k.name(item("SecurityGroups", i), group, resourceName)
		groups = append(groups, missing(groups, []string{group})...)
	}
	s.SecurityGroups = groups
	s.AllowedAddresses = k.prefixes("AllowedAddresses", s.AllowedAddresses)

	k.optionalName("KeyPairName", s.KeyPairName, keypairName)
	if len(s.ServiceAccountMails) > 1 {
		k.add("ServiceAccountMails", "a server can have only one")
	}
	for i, mail := range s.ServiceAccountMails {
		if !strings.Contains(mail, "@") {
			k.add(item("ServiceAccountMails", i), "%s is not a mail address", quote(mail))
		}
	}
	k.metadata("Metadata", s.Metadata)
	return s, k.err()
}

func (k *check) metadata(field string, metadata map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if key == "" || len(key) > maxMetadataText {
			k.add(field, "key %s must have 1 to %d characters", quote(key), maxMetadataText)
		}
		if text, ok := metadata[key].(string); ok && len([]rune(text)) > maxMetadataText {
			k.add(field, "the value of %s is longer than %d characters", quote(key), maxMetadataText)
		} else if _, err := json.Marshal(metadata[key]); err != nil {
			k.add(field, "the value of %s cannot be written as JSON", quote(key))
		}
	}
}

func (s ServerSpec) payload(labels Labels) iaas.NewServer {
	p := iaas.NewServer{
		Name: s.Name, Labels: labels, MachineType: s.MachineType, Zone: s.Zone,
		Networking:     iaas.Networking{NetworkID: s.NetworkID, NICIDs: s.NICIDs},
		SecurityGroups: s.SecurityGroups, Volumes: s.VolumeIDs, UserData: s.UserData, ConfigDrive: s.ConfigDrive, KeypairName: s.KeyPairName,
		AffinityGroup: s.AffinityGroupID, ServiceAccountMails: s.ServiceAccountMails,
		Agent: iaas.Agent{Provisioned: s.ProvisionAgent}, Metadata: s.Metadata,
	}
	p.ImageID, p.BootVolume = s.BootVolume.payload(s.ImageID)
	return p
}

// names reports whether the spec's NetworkID or NICIDs name the NIC.
func (s ServerSpec) names(nic NIC) bool {
	return s.NetworkID != "" && nic.NetworkID == cleanID(s.NetworkID) ||
		slices.ContainsFunc(s.NICIDs, func(id string) bool { return cleanID(id) == nic.ID })
}

// lacksAddresses reports whether the NIC still needs some of AllowedAddresses.
func (s ServerSpec) lacksAddresses(nic NIC) bool {
	return s.names(nic) && slices.ContainsFunc(s.AllowedAddresses, func(p netip.Prefix) bool {
		return !slices.Contains(nic.AllowedAddresses, p.Masked())
	})
}

func (s ServerSpec) compare(server *Server, d *differences) {
	note(d, "MachineType", server.MachineType, s.MachineType)
	note(d, "Zone", server.Zone, s.Zone)
	note(d, "ImageID", server.ImageID, s.ImageID)
	if len(server.NICs) > 0 && !slices.ContainsFunc(server.NICs, s.names) {
		note(d, "NetworkID", server.NICs[0].NetworkID, s.NetworkID)
	}
}

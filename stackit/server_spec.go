package stackit

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// A ServerSpec describes a server. It needs a Name, an Identity, a MachineType, something
// to boot from, and a NetworkID or NICIDs. [Client.EnsureServer] applies Name, Labels,
// SecurityGroups, AllowedAddresses and Metadata to a server that exists. It cannot compare UserData.
// Any other field that is set, and differs, is [ErrSpecMismatch]. Printing or logging it shows no user data.
type ServerSpec struct {
	// ID, if set, is that of a server that is known to have existed. Ensure then reads it
	// and never creates one, so if it is gone the result is [ErrServerNotFound]. The rest
	// of the spec is still required. A server that lacks the Identity is returned, but gets
	// neither Name nor Labels.
	//
	// Another server with the Identity is still [ErrAmbiguous]. Store an ID once its server is ready:
	// until then that can lose to a twin, and a Client that has seen the two returns the twin.
	ID string
	// Name is a host name of at most 63 characters. It need not be unique, and does not
	// find the server.
	Name string
	// Identity is the labels by which the server is found, such as
	// {"kubernetes.io/machine": "worker-1"}. A new server gets them. They must match no
	// other server in the project and region, or Ensure would adopt that one and a teardown
	// would delete it. They must never change, or Ensure would create a second server.
	Identity Labels
	// Labels only describe the server, and can change at any time. They are also added to a
	// server that exists, which keeps its other labels.
	Labels Labels

	// MachineType is such as "c2i.2".
	MachineType string
	// ImageID is required unless BootVolume.VolumeID is set.
	ImageID string
	// BootVolume is the disk to boot from.
	BootVolume BootVolume
	// VolumeIDs are existing volumes to attach. They outlive the server.
	VolumeIDs []string
	// Zone is such as "eu01-1". Without it the cloud picks the zone of the server's
	// volumes, or else the costlier metro zone.
	Zone string
	// AffinityGroupID is that of an existing affinity group.
	AffinityGroupID string

	// NetworkID gives the server a new NIC in that network, which is deleted with it.
	NetworkID string
	// NICIDs are existing NICs to use in place of NetworkID. They outlive the server.
	NICIDs []string
	// SecurityGroups are names or IDs. They are added to the NICs that NetworkID or NICIDs name, which
	// keep their other groups. If the role does not allow listing groups, one that is given by name
	// is only sent with the create, where the cloud may ignore it if it comes with NICIDs.
	SecurityGroups []string
	// AllowedAddresses are added to the NICs that NetworkID or NICIDs name. A new server has
	// no NIC yet, so use [Client.ProvisionServer], or ensure it again until [Server.Satisfies].
	AllowedAddresses []netip.Prefix

	// UserData is not encoded; the library does that. It is only sent with the create.
	UserData []byte `json:"-"`
	// ConfigDrive offers the user data on a drive, not only over the network.
	ConfigDrive bool
	// KeyPairName is the name of an existing SSH key pair.
	KeyPairName string
	// ServiceAccountMails holds at most one address, which is the API's limit.
	ServiceAccountMails []string
	// ProvisionAgent says whether to install the STACKIT agent. Nil leaves it to the image.
	ProvisionAgent *bool
	// Metadata is free-form JSON for the server to read. A key has only letters, digits, spaces
	// and "-_:.". A server that exists keeps its other keys.
	Metadata map[string]any
}

// Format implements [fmt.Formatter], leaving out the user data.
func (s ServerSpec) Format(f fmt.State, verb rune) {
	type serverSpec ServerSpec // without this method
	s.UserData = nil
	fmt.Fprintf(f, fmt.FormatString(f, verb), serverSpec(s))
}

var (
	hostName    = check.NewNameRule(`^[A-Za-z0-9]+(?:(?:\.|-+)[A-Za-z0-9]+)*$`, 63, "letters and digits, joined by hyphens or a dot")
	keypairName = check.NewNameRule(`^[A-Za-z0-9@._-]+$`, 127, `letters, digits or any of "@._-"`)
	metadataKey = check.NewNameRule(`^[A-Za-z0-9_:. -]+$`, maxMetadataText, `letters, digits, spaces or any of "-_:."`)
)

// maxMetadataText is the API's limit for a metadata key or value.
const maxMetadataText = 255

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureServer]
// would refuse the spec without asking the cloud.
func (s ServerSpec) Validate() error { return validate(s.checked()) }

func (s ServerSpec) checked() (ServerSpec, error) {
	var in check.Input
	s.ID = in.OptionalID("ID", s.ID)
	in.Name("Name", s.Name, hostName)
	labels.CheckSpec(&in, false, s.Identity, s.Labels)
	in.Name("MachineType", s.MachineType, check.GenericName)

	s.ImageID = in.OptionalID("ImageID", s.ImageID)
	s.BootVolume = checkBootVolume(&in, s.BootVolume)
	if (s.ImageID == "") == (s.BootVolume.VolumeID == "") {
		in.Fail("ImageID", "set exactly one of ImageID and BootVolume.VolumeID")
	}
	s.VolumeIDs = in.IDs("VolumeIDs", s.VolumeIDs)
	s.Zone = in.OptionalZone("Zone", s.Zone)
	s.AffinityGroupID = in.OptionalID("AffinityGroupID", s.AffinityGroupID)

	s.NetworkID = in.OptionalID("NetworkID", s.NetworkID)
	s.NICIDs = in.IDs("NICIDs", s.NICIDs)
	if (s.NetworkID == "") == (len(s.NICIDs) == 0) {
		in.Fail("NetworkID", "set exactly one of NetworkID and NICIDs")
	}
	var groups []string
	for i, group := range s.SecurityGroups {
		id := check.CleanID(group)
		if check.IsUUID(id) {
			group = id
		}
		in.Name(check.Item("SecurityGroups", i), group, check.GenericName)
		groups = append(groups, missing(groups, []string{group})...)
	}
	s.SecurityGroups = groups
	s.AllowedAddresses = in.Prefixes("AllowedAddresses", s.AllowedAddresses)

	in.OptionalName("KeyPairName", s.KeyPairName, keypairName)
	if len(s.ServiceAccountMails) > 1 {
		in.Fail("ServiceAccountMails", "a server can have only one")
	}
	for i, mail := range s.ServiceAccountMails {
		if !strings.Contains(mail, "@") {
			in.Fail(check.Item("ServiceAccountMails", i), "%s is not a mail address", check.Quote(mail))
		}
	}
	checkMetadata(&in, "Metadata", s.Metadata)
	return s, in.Err()
}

func checkMetadata(in *check.Input, field string, metadata map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		in.Name(field+" key", key, metadataKey)
		text, ok := metadata[key].(string)
		if ok && len([]rune(text)) > maxMetadataText {
			in.Fail(field, "the value of %s is longer than %d characters", check.Quote(key), maxMetadataText)
		} else if _, err := json.Marshal(metadata[key]); err != nil {
			in.Fail(field, "the value of %s cannot be written as JSON", check.Quote(key))
		}
	}
}

func (s ServerSpec) payload(set Labels) iaas.NewServer {
	p := iaas.NewServer{
		Name: s.Name, Labels: set, MachineType: s.MachineType, Zone: s.Zone,
		Networking:     iaas.Networking{NetworkID: s.NetworkID, NICIDs: s.NICIDs},
		SecurityGroups: s.SecurityGroups, Volumes: s.VolumeIDs, UserData: s.UserData, ConfigDrive: s.ConfigDrive, KeypairName: s.KeyPairName,
		AffinityGroup: s.AffinityGroupID, ServiceAccountMails: s.ServiceAccountMails,
		Agent: iaas.Agent{Provisioned: s.ProvisionAgent}, Metadata: s.Metadata,
	}
	p.ImageID, p.BootVolume = s.BootVolume.payload(s.ImageID)
	return p
}

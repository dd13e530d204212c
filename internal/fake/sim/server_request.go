package sim

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxMetadataValue = 255

var (
	keypairPattern     = regexp.MustCompile(`^[[:alnum:]@._-]{0,127}$`)
	metadataKeyPattern = regexp.MustCompile(`^[[:alnum:]_:. -]{1,255}$`)
)

// ServerRequest is the body of a server's create.
type ServerRequest struct {
	Name                string             `json:"name"`
	Labels              LabelPatch         `json:"labels"`
	MachineType         string             `json:"machineType"`
	AvailabilityZone    string             `json:"availabilityZone"`
	ImageID             string             `json:"imageId"`
	BootVolume          *BootVolumeRequest `json:"bootVolume"`
	Volumes             []string           `json:"volumes"`
	Networking          Networking         `json:"networking"`
	SecurityGroups      []string           `json:"securityGroups"`
	KeypairName         string             `json:"keypairName"`
	AffinityGroup       string             `json:"affinityGroup"`
	Agent               *Agent             `json:"agent"`
	ConfigDrive         bool               `json:"configDrive"`
	Metadata            MetadataPatch      `json:"metadata"`
	UserData            []byte             `json:"userData"`
	ServiceAccountMails []string           `json:"serviceAccountMails"`
}

// BootVolumeRequest describes the boot volume in a [ServerRequest].
type BootVolumeRequest struct {
	DeleteOnTermination bool    `json:"deleteOnTermination"`
	PerformanceClass    *string `json:"performanceClass"`
	Size                *int    `json:"size"`
	Source              *Source `json:"source"`
}

// Networking gives a server either a network or existing NICs.
type Networking struct {
	NetworkID string   `json:"networkId"`
	NICIDs    []string `json:"nicIds"`
}

// MetadataPatch is metadata as IaaS receives it: null removes a key.
type MetadataPatch map[string]*json.RawMessage

func (m MetadataPatch) check() error {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if !metadataKeyPattern.MatchString(key) {
			return invalid("metadata key %q is not valid", key)
		}
		// The schema leaves a value's type open, and limits only text.
		var text string
		raw := m[key]
		if raw != nil && json.Unmarshal(*raw, &text) == nil && utf8.RuneCountInString(text) > maxMetadataValue {
			return invalid("metadata value of %q is longer than %d characters", key, maxMetadataValue)
		}
	}
	return nil
}

// bootSource returns what the server boots from.
func (r ServerRequest) bootSource() Source {
	return valueOr(r.boot().Source, Source{Type: SourceImage, ID: r.ImageID})
}

// boot returns the boot volume's fields, which are all unset for an ephemeral disk.
func (r ServerRequest) boot() BootVolumeRequest { return valueOr(r.BootVolume, BootVolumeRequest{}) }

// makesBootVolume is false for an existing volume, and for imageId alone, which
// boots from an ephemeral disk.
func (r ServerRequest) makesBootVolume() bool {
	return r.BootVolume != nil && r.bootSource().Type == SourceImage
}

// check validates the request, without looking at the project's state.
func (r ServerRequest) check() error {
	mails := r.ServiceAccountMails
	source := r.bootSource()
	switch {
	case (r.Networking.NetworkID == "") == (len(r.Networking.NICIDs) == 0):
		return invalid("networking needs exactly one of networkId and nicIds")
	case source.ID == "":
		return invalid("imageId or bootVolume.source is required")
	case source.Type != SourceImage && source.Type != SourceVolume:
		return invalid("bootVolume.source.type %q is not valid", source.Type)
	case !keypairPattern.MatchString(r.KeypairName):
		return invalid("keypairName %q is not valid", r.KeypairName)
	case len(mails) > 1 || len(mails) == 1 && !strings.Contains(mails[0], "@"):
		return invalid("serviceAccountMails takes at most one mail address")
	}
	return cmp.Or(checkServerName(&r.Name), checkName("machineType", &r.MachineType),
		r.Labels.check(), r.Metadata.check(),
		checkUUID("imageId", r.ImageID), checkUUID("affinityGroup", r.AffinityGroup),
		checkSize("bootVolume.size", r.boot().Size), checkName("bootVolume.performanceClass", r.boot().PerformanceClass))
}

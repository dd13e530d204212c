package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// The states of servers and volumes that the model enters by itself.
const (
	statusCreating  = "CREATING"
	statusActive    = "ACTIVE"
	statusAvailable = "AVAILABLE"
	statusError     = "ERROR"
	statusDeleting  = "DELETING"
	statusDeleted   = "DELETED"
)

var powerStatus = map[string]string{
	statusActive:      "RUNNING",
	statusError:       "ERROR",
	statusInactive:    "STOPPED",
	statusDeallocated: "STOPPED",
	statusStopping:    "RUNNING",
	statusStarting:    "STOPPED",
	// Only a test sets these.
	"BACKING-UP":   "RUNNING",
	"MIGRATING":    "RUNNING",
	"SNAPSHOTTING": "RUNNING",
}

// Server is a server on the wire.
type Server struct {
	ID               string                     `json:"id"`
	Name             string                     `json:"name"`
	Status           string                     `json:"status"`
	PowerStatus      string                     `json:"powerStatus,omitempty"`
	ErrorMessage     string                     `json:"errorMessage,omitempty"`
	Labels           Labels                     `json:"labels,omitempty"`
	MachineType      string                     `json:"machineType"`
	AvailabilityZone string                     `json:"availabilityZone"`
	ImageID          string                     `json:"imageId,omitempty"`
	BootVolume       BootVolume                 `json:"bootVolume,omitzero"`
	Volumes          []string                   `json:"volumes,omitempty"`
	KeypairName      string                     `json:"keypairName,omitempty"`
	AffinityGroup    string                     `json:"affinityGroup,omitempty"`
	Agent            *Agent                     `json:"agent,omitempty"`
	ConfigDrive      bool                       `json:"configDrive"`
	Metadata         map[string]json.RawMessage `json:"metadata,omitempty"`
	CreatedAt        time.Time                  `json:"createdAt"`
	UpdatedAt        time.Time                  `json:"updatedAt"`
	LaunchedAt       time.Time                  `json:"launchedAt,omitzero"`

	// These come only with details=true.
	NICs                []ServerNIC `json:"nics,omitempty"`
	UserData            []byte      `json:"userData,omitempty"`
	ServiceAccountMails []string    `json:"serviceAccountMails,omitempty"`
}

// BootVolume is all that a reply tells about a server's boot volume.
type BootVolume struct {
	ID                  string `json:"id"`
	DeleteOnTermination bool   `json:"deleteOnTermination"`
}

// Agent says whether the server agent is installed.
type Agent struct {
	Provisioned *bool `json:"provisioned,omitempty"`
}

// ServerNIC is a NIC as it appears within a [Server].
type ServerNIC struct {
	NICID            string     `json:"nicId"`
	NetworkID        string     `json:"networkId"`
	NetworkName      string     `json:"networkName"`
	MAC              string     `json:"mac"`
	IPv4             netip.Addr `json:"ipv4,omitzero"`
	IPv6             netip.Addr `json:"ipv6,omitzero"`
	PublicIP         netip.Addr `json:"publicIp,omitzero"`
	AllowedAddresses []string   `json:"allowedAddresses,omitempty"`
	NICSecurity      bool       `json:"nicSecurity"`
	SecurityGroups   []string   `json:"securityGroups,omitempty"`
}

type server struct {
	resource
	// request is its create, as it was received.
	request         ServerRequest
	status, failure string
	// forcedPower is a power status that a test has set, and the status for which it holds.
	forcedPower struct{ power, status string }
	// readableAt is when a read by ID stops returning 404.
	readableAt, launched time.Time

	machineType, zone, imageID string
	// size is what it takes from the quota, even once its type is withdrawn.
	size                   MachineSize
	keypair, affinityGroup string
	agent                  *Agent
	configDrive            bool
	metadata               map[string]json.RawMessage
	userData               []byte
	mails                  []string

	// volumes starts with the boot volume, unless the disk is ephemeral.
	volumes        []*volume
	ephemeral      bool
	deleteBootDisk bool

	nics []*nic
	// nicsReady is false until the boot has set up the server's NICs.
	nicsReady bool
	// nicsNamedAt is when an entry that is not filled in gets its network and ID.
	nicsNamedAt time.Time
	// pendingNetwork is the network in which the server's NIC has yet to be
	// created. pendingGroups are the security groups that its NICs will start with.
	pendingNetwork *network
	pendingGroups  []*group
	// contestedNICs were another server's at its create. Its boot fails unless they are free by then.
	contestedNICs []*nic

	// placed is false for a server that found no host, or has given its host up.
	placed bool
	// resizeUnread is set from a resize until the next read by ID.
	resizeUnread bool
}

func (s *server) power() string {
	if s.forcedPower.status == s.status {
		return s.forcedPower.power
	}
	return powerStatus[s.status]
}

// visibleNICs returns the NICs that the API reports for the server: none before
// they are set up, and none once it is deleted.
func (s *server) visibleNICs() []*nic {
	if !s.nicsReady || s.status == statusDeleted {
		return nil
	}
	return s.nics
}

// shuffledNICs returns the visible NICs in random order, so that callers cannot
// rely on an order that the real API does not guarantee.
func (p *Project) shuffledNICs(s *server) []*nic {
	nics := s.visibleNICs()
	if len(nics) > 1 && !p.cloud.direct {
		nics = slices.Clone(nics)
		p.cloud.nicOrderRand.Shuffle(len(nics), func(i, j int) { nics[i], nics[j] = nics[j], nics[i] })
	}
	return nics
}

// liveServer looks up a server, and treats a DELETED one as not found.
func (p *Project) liveServer(id string) (*server, error) {
	s, err := p.servers.get(id)
	if err == nil && s.status == statusDeleted {
		return nil, notFound(p.servers.kind)
	}
	return s, err
}

func (p *Project) getServer(id string, details bool) (Server, error) {
	s, err := p.servers.get(id)
	if err != nil {
		return Server{}, err
	}
	if p.cloud.now.Before(s.readableAt) {
		return Server{}, notFound(p.servers.kind)
	}
	v := p.viewServer(s, details)
	s.showResizeOnce(&v)
	return v, nil
}

type serverPatch struct {
	Name     *string       `json:"name"`
	Labels   LabelPatch    `json:"labels"`
	Metadata MetadataPatch `json:"metadata"`
}

func (p *Project) updateServer(id string, req serverPatch) (Server, error) {
	s, err := p.liveServer(id)
	if err := cmp.Or(err, checkServerName(req.Name), req.Labels.check(), req.Metadata.check()); err != nil {
		return Server{}, err
	}
	s.metadata = merge(s.metadata, req.Metadata)
	p.servers.edit(s, req.Name, req.Labels, p.cloud.now)
	return p.viewServer(s, false), nil
}

func (p *Project) viewServer(s *server, details bool) Server {
	c := p.cloud
	v := Server{
		ID: s.id, Name: s.name, Status: s.status, PowerStatus: s.power(), ErrorMessage: s.failure,
		Labels: s.labels, MachineType: s.machineType, AvailabilityZone: s.zone, ImageID: s.imageID,
		Volumes: idsOf(s.volumes), KeypairName: s.keypair, AffinityGroup: s.affinityGroup, Agent: s.agent, ConfigDrive: s.configDrive,
		Metadata: s.metadata, CreatedAt: c.timestamp(s.created), UpdatedAt: c.timestamp(s.updated), LaunchedAt: c.timestamp(s.launched),
	}
	if !s.ephemeral {
		v.BootVolume = BootVolume{ID: s.volumes[0].id, DeleteOnTermination: s.deleteBootDisk}
	}
	if details {
		v.NICs = mapSlice(p.shuffledNICs(s), viewServerNIC)
		v.UserData = s.userData
		v.ServiceAccountMails = s.mails
		if c.opts.UnfilledNICs && !s.nicsReady && s.status != statusDeleted {
			v.NICs = s.unfilledNICs(c.now)
		}
	}
	return v
}

// unfilledNICs returns an entry without an address for each NIC that the server
// is to get.
func (s *server) unfilledNICs(now time.Time) []ServerNIC {
	entries := mapSlice(s.nics, func(n *nic) ServerNIC { return ServerNIC{NICID: n.id, NetworkID: n.network.id} })
	if s.pendingNetwork != nil {
		entries = append(entries, ServerNIC{NetworkID: s.pendingNetwork.id})
	}
	if now.Before(s.nicsNamedAt) {
		clear(entries)
	}
	return entries
}

func viewServerNIC(n *nic) ServerNIC {
	v := ServerNIC{
		NICID: n.id, NetworkID: n.network.id, NetworkName: n.network.name, MAC: n.mac(), IPv4: n.v4, IPv6: n.v6,
		AllowedAddresses: n.allowed, NICSecurity: n.security, SecurityGroups: idsOf(n.groups),
	}
	if n.publicIP != nil {
		v.PublicIP = n.publicIP.addr
	}
	return v
}

func (s *server) describe(_ *Project, e *Entry) {
	addDetail(e, Compared, "status", s.status)
	if s.failure != "" {
		addDetail(e, OnlyShown, "error", strconv.Quote(s.failure))
	}
	if s.power() != powerStatus[s.status] {
		addDetail(e, Compared, "power", s.power())
	}
	addDetail(e, Compared, "type", s.machineType)
	addDetail(e, Compared, "zone", s.zone)
	addDetail(e, OnlyShown, "ips", mapSlice(s.visibleNICs(), func(n *nic) netip.Addr { return cmp.Or(n.v4, n.v6) })...)
	source := s.request.bootSource()
	if source.Type == SourceImage {
		addDetail(e, Verbatim, "image", source.ID)
	}
	addDetail(e, Compared, "keypair", s.keypair)
	addDetail(e, OnlyCompared, "user data", len(s.userData) > 0)
	addDetail(e, OnlyCompared, "config drive", s.configDrive)
	// The server leaves a group that is deleted, which must not hide that it was made in one.
	addDetail(e, OnlyCompared, "affinity group", s.request.AffinityGroup)
	addDetail(e, OnlyCompared, "metadata", Pairs(s.metadata)...)
	addDetail(e, OnlyCompared, "service account", s.mails...)
}

func (s *server) fillFact(f *Fact) bool {
	f.Uses = slices.Concat(idsOf(s.nics), idsOf(s.volumes), idsOf(s.pendingGroups))
	if s.pendingNetwork != nil {
		f.Uses = append(f.Uses, s.pendingNetwork.id)
	}
	if s.affinityGroup != "" {
		f.Uses = append(f.Uses, s.affinityGroup)
	}
	if len(s.metadata) > 0 {
		f.Settings = fmt.Sprint(s.metadata)
	}
	hasCrashed := s.forcedPower.status == s.status && s.forcedPower.power != powerStatus[s.status]
	f.Failed = s.status == statusError || hasCrashed
	return s.status != statusDeleted
}

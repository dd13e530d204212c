package stackit

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A Server is a virtual machine, as it was when it was read.
type Server struct {
	// ID is a UUID.
	ID string
	// Name is its host name, which need not be unique.
	Name   string
	Status ServerStatus
	// PowerStatus is such as "RUNNING" or "STOPPED", and is empty at first.
	PowerStatus string
	// ErrorMessage is the cloud's reason for [ServerStatusError].
	ErrorMessage string
	Labels       Labels
	// Zone is its availability zone.
	Zone string
	// MachineType is such as "c2i.2".
	MachineType string
	// ImageID may be empty for a server that boots from a volume: see [Volume.SourceID].
	ImageID string
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
	// LaunchedAt is when the server first ran. It is zero while the server is being
	// created, if it failed before it ever ran, and if the API does not say.
	LaunchedAt time.Time

	// BootVolumeID is empty for a server with an ephemeral disk.
	BootVolumeID string
	// DeletesBootVolume is whether the boot volume is to be deleted with the server.
	DeletesBootVolume bool
	// VolumeIDs are the attached volumes, sorted. They may include the boot volume.
	VolumeIDs []string
	// NICs are ordered by ID, which says nothing about which is which: use [Server.NICIn].
	// They lack Name, Labels and Type, which a server does not report. A server that is
	// being created has none at first.
	NICs []NIC

	// KeyPairName is the key pair that it was made with, or empty.
	KeyPairName string
	// AffinityGroupID is its affinity group, or empty.
	AffinityGroupID string
	// ServiceAccountMails are set where [NIC.NetworkName] is.
	ServiceAccountMails []string
	// ConfigDrive is nil if the API does not say.
	ConfigDrive *bool
	// ProvisionAgent is nil if the API does not say, or the image decides.
	ProvisionAgent *bool
	// Metadata is free-form JSON.
	Metadata map[string]any
}

// NICIn returns the server's NIC in the given network, and false if it has none
// there, or none with an address yet. Of several, it returns the first by ID.
func (s *Server) NICIn(networkID string) (NIC, bool) {
	networkID = check.CleanID(networkID)
	for _, nic := range s.NICs {
		if nic.NetworkID == networkID && len(nic.addresses()) > 0 {
			return nic, true
		}
	}
	return NIC{}, false
}

func (s *Server) hasDisposableVolume() bool { return s.DeletesBootVolume && s.BootVolumeID != "" }

// partIDs returns the IDs of the server's NICs and volumes.
func (s *Server) partIDs() []string {
	ids := append([]string{s.BootVolumeID}, s.VolumeIDs...)
	for _, nic := range s.NICs {
		ids = append(ids, nic.ID)
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

func (s *Server) clone() *Server {
	c := *s
	c.Labels = maps.Clone(s.Labels)
	c.VolumeIDs = slices.Clone(s.VolumeIDs)
	c.ServiceAccountMails = slices.Clone(s.ServiceAccountMails)
	c.ConfigDrive = clonePointer(s.ConfigDrive)
	c.ProvisionAgent = clonePointer(s.ProvisionAgent)
	c.Metadata = maps.Clone(s.Metadata)
	c.NICs = slices.Clone(s.NICs)
	for i := range c.NICs {
		c.NICs[i] = *c.NICs[i].clone()
	}
	return &c
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func newServer(w *iaas.Server) *Server {
	s := &Server{
		ID: w.ID, Name: w.Name, Status: ServerStatus(w.Status), PowerStatus: w.PowerStatus,
		ErrorMessage: w.ErrorMessage, Labels: Labels(w.Labels), Zone: string(w.Zone), MachineType: string(w.MachineType),
		ImageID: w.ImageID, CreatedAt: time.Time(w.CreatedAt), LaunchedAt: time.Time(w.LaunchedAt),
		BootVolumeID: w.BootVolume.ID, DeletesBootVolume: w.BootVolume.DeleteOnTermination, VolumeIDs: sorted(w.Volumes),
		KeyPairName: string(w.KeypairName), AffinityGroupID: w.AffinityGroup, ServiceAccountMails: w.ServiceAccountMails,
		ConfigDrive: w.ConfigDrive, ProvisionAgent: w.Agent.Provisioned, Metadata: w.Metadata,
	}
	for _, shown := range w.NICs {
		nic := portNIC(shown.ID, s.ID, shown.Port)
		nic.NetworkName = string(shown.NetworkName)
		nic.PublicIP = netip.Addr(shown.PublicIP)
		s.NICs = append(s.NICs, nic)
	}
	slices.SortStableFunc(s.NICs, compareNICs)
	return s
}

// A ServerFilter selects servers by all of the fields that are set. As with a [Filter],
// at least one of Labels, Name and All must be.
type ServerFilter struct {
	// Labels must all be on a server.
	Labels Labels
	// Name must match exactly.
	Name string
	// All allows the filter to be otherwise empty.
	All bool
	// OmitNICs leaves out the servers' NICs. The API sends them only together with each
	// server's user data, so this makes a long list many times smaller.
	OmitNICs bool
}

// GetServer returns the server with the given ID and its NICs, or [ErrServerNotFound] if
// it does not exist.
func (c *Client) GetServer(ctx context.Context, id string) (*Server, error) {
	return getOperation(ctx, c.observers, "GetServer", uuidOf(kind.Server, id), c.serversWithNICs.Get)
}

// GetServerWithoutNICs is [Client.GetServer] for callers that need no NICs. The API sends those
// only together with the user data, so this reply is many times smaller.
func (c *Client) GetServerWithoutNICs(ctx context.Context, id string) (*Server, error) {
	return getOperation(ctx, c.observers, "GetServerWithoutNICs", uuidOf(kind.Server, id), c.servers.Get)
}

// FindServer returns the one server that carries the identity, whatever its status, even
// if it is too new to be listed. It returns [ErrServerNotFound] if there is none,
// [ErrAmbiguous] if there are several, and [ErrOutcomeUnknown] if there is none while a
// create by this Client may still appear.
func (c *Client) FindServer(ctx context.Context, identity Labels) (_ *Server, err error) {
	ctx, end := c.observers.begin(ctx, "FindServer", describe(kind.Server, labels.String(identity)), ErrServerNotFound)
	defer end(&err)
	var in check.Input
	labels.CheckNotEmpty(&in, "identity", identity)
	if err := in.Err(); err != nil {
		return nil, err
	}
	return c.serversWithNICs.FindOne(ctx, engine.Query{Labels: identity})
}

// ListServers returns the servers that match the filter, in one request. Each load
// balancer adds two servers of its own to the project.
func (c *Client) ListServers(ctx context.Context, filter ServerFilter) ([]*Server, error) {
	servers := c.serversWithNICs
	if filter.OmitNICs {
		servers = c.servers
	}
	return listOperation(ctx, c.observers, "ListServers", Filter{Labels: filter.Labels, Name: filter.Name, All: filter.All}, servers.List)
}

// DeleteServer starts the deletion of a server. It succeeds if the server does not exist
// or is already being deleted. The server's targets and separately made NICs stay: see
// [Client.TeardownServer].
func (c *Client) DeleteServer(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "DeleteServer", uuidOf(kind.Server, id), c.servers.Delete)
}

// WaitServerDeleted blocks until the server does not exist. It deletes nothing, and
// returns [Server.Err] as soon as a deletion that was under way fails. Concurrent waits
// share their requests.
func (c *Client) WaitServerDeleted(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "WaitServerDeleted", uuidOf(kind.Server, id), c.servers.WaitDeleted)
}

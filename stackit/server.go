package stackit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A ServerStatus is a server's place in its life, in the API's words. The API
// has more than the constants here, and may add others.
type ServerStatus string

// The statuses that a controller acts on.
const (
	ServerStatusCreating ServerStatus = "CREATING"
	ServerStatusActive   ServerStatus = "ACTIVE"
	ServerStatusInactive ServerStatus = "INACTIVE"
	ServerStatusError    ServerStatus = "ERROR"
	ServerStatusDeleting ServerStatus = "DELETING"
)

// A Server is a virtual machine as it was when read.
type Server struct {
	ID, Name string
	Status   ServerStatus
	// PowerStatus is such as "RUNNING" or "STOPPED", and empty at first.
	PowerStatus string
	// ErrorMessage is the cloud's reason for [ServerStatusError].
	ErrorMessage string
	Labels       Labels
	Zone         string
	MachineType  string
	// ImageID may be empty for a server that boots from a volume.
	ImageID   string
	CreatedAt time.Time
	// LaunchedAt is when the server first ran. It is zero while the server is
	// being created, and if it failed before it ever ran.
	LaunchedAt time.Time

	// BootVolumeID is empty for a server with an ephemeral disk.
	BootVolumeID string
	// VolumeIDs are the attached volumes, sorted. They may include the boot volume.
	VolumeIDs []string
	// NICs are ordered by ID, and lack Name, Labels and Type, which a server does
	// not report. A server that is being created has none at first. The order says
	// nothing about which is which: use [Server.NICIn].
	NICs []NIC
}

// Ready reports whether the server is active.
func (s *Server) Ready() bool { return s.Status == ServerStatusActive }

// NICIn returns the server's NIC in the given network, and false if it has none
// there, or none with an address yet. Of several, it returns the first by ID.
func (s *Server) NICIn(networkID string) (NIC, bool) {
	networkID = cleanID(networkID)
	for _, nic := range s.NICs {
		if nic.NetworkID == networkID && len(nic.addresses()) > 0 {
			return nic, true
		}
	}
	return NIC{}, false
}

// Err returns nil unless the server has failed. Then it returns
// [ErrServerFailed] with the cloud's message, which also matches [ErrNoCapacity]
// or [ErrQuotaExceeded] where the message says so.
func (s *Server) Err() error { return newError("", KindServer.named(s.ID), s.failure()) }

func (s *Server) failure() error {
	if s.Status != ServerStatusError {
		return nil
	}
	return transport.Failure(ErrServerFailed, s.ErrorMessage)
}

func (s *Server) summary() summary {
	return summary{
		id: s.ID, name: s.Name, labels: s.Labels, createdAt: s.CreatedAt,
		creating: s.Status == ServerStatusCreating, deleting: s.Status == ServerStatusDeleting,
	}
}

func (s *Server) clone() *Server {
	c := *s
	c.Labels, c.VolumeIDs, c.NICs = maps.Clone(s.Labels), slices.Clone(s.VolumeIDs), slices.Clone(s.NICs)
	for i := range c.NICs {
		nic := &c.NICs[i]
		nic.AllowedAddresses, nic.SecurityGroupIDs = slices.Clone(nic.AllowedAddresses), slices.Clone(nic.SecurityGroupIDs)
	}
	return &c
}

func newServer(w *iaas.Server) *Server {
	s := &Server{
		ID: w.ID, Name: w.Name, Status: ServerStatus(w.Status), PowerStatus: w.PowerStatus,
		ErrorMessage: w.ErrorMessage, Labels: Labels(w.Labels), Zone: w.Zone, MachineType: w.MachineType,
		ImageID: w.ImageID, CreatedAt: time.Time(w.CreatedAt), LaunchedAt: time.Time(w.LaunchedAt),
		BootVolumeID: w.BootVolume.ID, VolumeIDs: w.Volumes,
	}
	slices.Sort(s.VolumeIDs)
	for _, nic := range w.NICs {
		s.addNIC(nic.ID, nic.Port)
	}
	return s
}

func (s *Server) addNIC(id string, port iaas.Port) {
	i, _ := slices.BinarySearchFunc(s.NICs, id, func(n NIC, id string) int { return cmp.Compare(n.ID, id) })
	s.NICs = slices.Insert(s.NICs, i, portNIC(id, s.ID, port))
}

// A ServerFilter selects servers as a [Filter] does.
type ServerFilter struct {
	Labels Labels
	Name   string
	All    bool
	// OmitNICs leaves out the servers' NICs. The API sends them only together
	// with each server's user data, so this makes a long list many times smaller.
	OmitNICs bool
}

func (c *Client) servers() collection[*Server] {
	return collection[*Server]{
		Client: c, kind: KindServer,
		list:  c.lookups.servers,
		get:   c.getServer,
		label: labeller(c.iaas.LabelServer),
		remove: func(ctx context.Context, id string) error {
			return unlessDeleting(ctx, id, c.getBareServer, c.iaas.DeleteServer(ctx, id))
		},
	}
}

func (c *Client) getServer(ctx context.Context, id string) (*Server, error) {
	w, err := c.iaas.GetServer(ctx, id, true)
	return admitOne(c, KindServer, w, err, newServer)
}

// getBareServer reads a server without its NICs and its user data.
func (c *Client) getBareServer(ctx context.Context, id string) (*Server, error) {
	w, err := c.iaas.GetServer(ctx, id, false)
	return admitOne(c, KindServer, w, err, newServer)
}

func (c *Client) listServers(ctx context.Context, labels Labels, withNICs bool) ([]*Server, error) {
	listed, err := c.iaas.ListServers(ctx, labels.selector(), withNICs)
	if err != nil {
		return nil, err
	}
	return admit(c, KindServer, labels, listed, newServer), nil
}

// GetServer reads a server with its NICs, or gives [ErrServerNotFound].
func (c *Client) GetServer(ctx context.Context, id string) (*Server, error) {
	return c.servers().byID(ctx, "GetServer", id, c.getServer)
}

// FindServer returns the one server that carries the identity, in whatever
// status, even if it is too new to be listed. It gives [ErrServerNotFound] for
// none, [ErrAmbiguous] for several, and [ErrOutcomeUnknown] for none while a
// create of this Client's may still appear.
func (c *Client) FindServer(ctx context.Context, identity Labels) (_ *Server, err error) {
	ctx, end := c.begin(ctx, "FindServer", KindServer.named(identity.text()))
	defer end(&err)
	var input check
	input.selection("identity", identity)
	if err := input.err(); err != nil {
		return nil, err
	}
	server, ok, err := c.servers().findOne(ctx, identity)
	if err == nil && !ok {
		return nil, ErrServerNotFound
	}
	return server, err
}

// ListServers returns the servers that match, in one request. The project also
// holds two servers of each load balancer's own.
func (c *Client) ListServers(ctx context.Context, filter ServerFilter) ([]*Server, error) {
	k := c.servers()
	k.list = func(ctx context.Context, labels Labels) ([]*Server, error) {
		return c.listServers(ctx, labels, !filter.OmitNICs)
	}
	return k.byFilter(ctx, "ListServers", Filter{Labels: filter.Labels, Name: filter.Name, All: filter.All})
}

// DeleteServer starts the deletion of a server, and succeeds if it is absent or
// already going. Its targets and separately made NICs stay: see
// [Client.TeardownServer].
func (c *Client) DeleteServer(ctx context.Context, id string) error {
	k := c.servers()
	return k.actByID(ctx, "DeleteServer", id, k.delete)
}

// WaitServerActive blocks until the server is active, and returns it with its
// NICs. It ends at once with [Server.Err] if the server fails, and with
// [ErrServerNotFound] if it is gone. It waits through any other status, even
// that of a stopped server. Concurrent waits share their requests.
func (c *Client) WaitServerActive(ctx context.Context, id string) (*Server, error) {
	return c.servers().byID(ctx, "WaitServerActive", id, c.poller.waitActive)
}

// WaitServerDeleted blocks until the server is absent. It deletes nothing. It
// ends at once with [Server.Err] if a deletion that was under way fails.
// Concurrent waits share their requests.
func (c *Client) WaitServerDeleted(ctx context.Context, id string) error {
	return c.servers().actByID(ctx, "WaitServerDeleted", id, c.poller.waitGone)
}

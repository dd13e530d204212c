package iaas

import (
	"context"
	"net/http"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Server is a server as read. NICs and service accounts come only with details.
type Server struct {
	Meta
	PowerStatus  string     `json:"powerStatus"`
	ErrorMessage string     `json:"errorMessage"`
	Zone         SharedText `json:"availabilityZone"`
	MachineType  SharedText `json:"machineType"`
	ImageID      string     `json:"imageId"`
	LaunchedAt   Time       `json:"launchedAt"`
	BootVolume   struct {
		ID                  string `json:"id"`
		DeleteOnTermination bool   `json:"deleteOnTermination"`
	} `json:"bootVolume"`
	Volumes []string    `json:"volumes"`
	NICs    []ServerNIC `json:"nics"`

	KeypairName         SharedText     `json:"keypairName"`
	AffinityGroup       string         `json:"affinityGroup"`
	ServiceAccountMails []string       `json:"serviceAccountMails"`
	ConfigDrive         *bool          `json:"configDrive"`
	Agent               Agent          `json:"agent"`
	Metadata            map[string]any `json:"metadata"`
}

// ServerNIC is a NIC as its server describes it.
type ServerNIC struct {
	ID          string     `json:"nicId"`
	NetworkName SharedText `json:"networkName"`
	PublicIP    Addr       `json:"publicIp"`
	Port
}

type NewServer struct {
	Name                string            `json:"name"`
	Labels              map[string]string `json:"labels"`
	MachineType         string            `json:"machineType"`
	ImageID             string            `json:"imageId,omitempty"`
	Zone                string            `json:"availabilityZone,omitempty"`
	Networking          Networking        `json:"networking"`
	BootVolume          *BootVolume       `json:"bootVolume,omitempty"`
	Volumes             []string          `json:"volumes,omitempty"`
	SecurityGroups      []string          `json:"securityGroups,omitempty"`
	UserData            []byte            `json:"userData,omitempty"`
	ConfigDrive         bool              `json:"configDrive,omitempty"`
	KeypairName         string            `json:"keypairName,omitempty"`
	AffinityGroup       string            `json:"affinityGroup,omitempty"`
	ServiceAccountMails []string          `json:"serviceAccountMails,omitempty"`
	Agent               Agent             `json:"agent,omitzero"`
	Metadata            map[string]any    `json:"metadata,omitempty"`
}

// Networking holds one of its two fields.
type Networking struct {
	NetworkID string   `json:"networkId,omitempty"`
	NICIDs    []string `json:"nicIds,omitempty"`
}

// BootVolume describes a new server's boot device.
type BootVolume struct {
	DeleteOnTermination bool   `json:"deleteOnTermination"`
	Size                int    `json:"size,omitempty"`
	PerformanceClass    string `json:"performanceClass,omitempty"`
	Source              Source `json:"source"`
}

// Agent says whether a server gets the STACKIT agent.
type Agent struct {
	Provisioned *bool `json:"provisioned"`
}

func (c *Client) CreateServer(ctx context.Context, try *transport.Try, s NewServer) (*Server, error) {
	req := c.request("CreateServer", http.MethodPost, all(kind.Server))
	req.Secrets = Secrets(s.UserData)
	req.SecretFields = []string{"userData"}
	return create[Server](ctx, try, req, s)
}

func (c *Client) GetServer(ctx context.Context, id string, details bool) (*Server, error) {
	return get[Server](ctx, c, withQuery(c.request("GetServer", http.MethodGet, one(kind.Server, id)), "", details), id)
}

// ListServers lists servers. With details, each one's user data is sent too.
func (c *Client) ListServers(ctx context.Context, selector string, details bool) ([]Server, error) {
	return list[Server](ctx, c, withQuery(c.request("ListServers", http.MethodGet, all(kind.Server)), selector, details))
}

func (c *Client) UpdateServer(ctx context.Context, id string, update Update) error {
	return sendJSON(ctx, c.do, c.patch("UpdateServer", one(kind.Server, id)), update)
}

// StartServer sends one start. The API refuses a repeat, so the caller must read again before one.
func (c *Client) StartServer(ctx context.Context, try *transport.Try, id string) error {
	return c.serverAction(ctx, try, "StartServer", id, "start")
}

// StopServer is like [Client.StartServer].
func (c *Client) StopServer(ctx context.Context, try *transport.Try, id string) error {
	return c.serverAction(ctx, try, "StopServer", id, "stop")
}

func (c *Client) serverAction(ctx context.Context, try *transport.Try, name, id, action string) error {
	req := c.request(name, http.MethodPost, one(kind.Server, id))
	req.URL += "/" + action
	return c.once(try)(ctx, req)
}

// DeleteServer starts a server's deletion.
func (c *Client) DeleteServer(ctx context.Context, id string) error {
	return c.delete(ctx, "DeleteServer", one(kind.Server, id))
}

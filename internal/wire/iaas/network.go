package iaas

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

type Network struct {
	Meta
	IPv4   NetworkFamily `json:"ipv4"`
	IPv6   NetworkFamily `json:"ipv6"`
	Routed bool          `json:"routed"`
}

// NetworkFamily is a network's part for one IP version.
type NetworkFamily struct {
	Prefixes    []string `json:"prefixes"`
	Nameservers []Addr   `json:"nameservers"`
	PublicIP    Addr     `json:"publicIp"`
}

type NewNetwork struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
	IPv4   NewNetworkIPv4    `json:"ipv4,omitzero"`
	Routed *bool             `json:"routed,omitempty"`
	DHCP   bool              `json:"dhcp,omitempty"`
}

// NewNetworkIPv4 holds a prefix or its length, not both.
type NewNetworkIPv4 struct {
	Prefix       netip.Prefix `json:"prefix,omitzero"`
	PrefixLength int          `json:"prefixLength,omitempty"`
	Nameservers  []netip.Addr `json:"nameservers,omitempty"`
}

func (c *Client) CreateNetwork(ctx context.Context, try *transport.Try, n NewNetwork) (*Network, error) {
	return create[Network](ctx, try, c.request("CreateNetwork", http.MethodPost, all(kind.Network)), n)
}

// CreateIsolatedNetwork sends one create, which must not have Routed.
func (c *Client) CreateIsolatedNetwork(ctx context.Context, try *transport.Try, n NewNetwork) (*Network, error) {
	req := c.request("CreateIsolatedNetwork", http.MethodPost)
	req.URL += "/isolated-network"
	n.DHCP = true // The API states no default for it here.
	return create[Network](ctx, try, req, n)
}

func (c *Client) GetNetwork(ctx context.Context, id string) (*Network, error) {
	return get[Network](ctx, c, c.request("GetNetwork", http.MethodGet, one(kind.Network, id)), id)
}

func (c *Client) ListNetworks(ctx context.Context, selector string) ([]Network, error) {
	return list[Network](ctx, c, withQuery(c.request("ListNetworks", http.MethodGet, all(kind.Network)), selector, false))
}

func (c *Client) UpdateNetwork(ctx context.Context, id string, update Update) error {
	// Unlike other updates, this one is answered without content.
	return sendJSON(ctx, c.do, c.request("PartialUpdateNetwork", http.MethodPatch, one(kind.Network, id)), update)
}

// DeleteNetwork starts a network's deletion.
func (c *Client) DeleteNetwork(ctx context.Context, id string) error {
	return c.delete(ctx, "DeleteNetwork", one(kind.Network, id))
}

package iaas

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Port holds what both a NIC and its server say about it.
type Port struct {
	NetworkID        string   `json:"networkId"`
	IPv4             Addr     `json:"ipv4"`
	IPv6             Addr     `json:"ipv6"`
	AllowedAddresses []string `json:"allowedAddresses"`
	SecurityGroups   []string `json:"securityGroups"`
}

type NIC struct {
	Meta
	Port
	Device string `json:"device"`
	Type   string `json:"type"`
}

type NewNIC struct {
	Name           string            `json:"name,omitempty"`
	Labels         map[string]string `json:"labels"`
	IPv4           netip.Addr        `json:"ipv4,omitzero"`
	IPv6           netip.Addr        `json:"ipv6,omitzero"`
	SecurityGroups []string          `json:"securityGroups,omitempty"`
}

// NICLists is an update. A list that is not nil replaces the NIC's whole.
type NICLists struct {
	AllowedAddresses []string `json:"allowedAddresses,omitzero"`
	SecurityGroups   []string `json:"securityGroups,omitzero"`
}

func (c *Client) CreateNIC(ctx context.Context, try *transport.Try, networkID string, n NewNIC) (*NIC, error) {
	return create[NIC](ctx, try, c.request("CreateNic", http.MethodPost, one(kind.Network, networkID), all(kind.NIC)), n)
}

// GetNIC returns the NIC with the given ID, in any network.
func (c *Client) GetNIC(ctx context.Context, id string) (*NIC, error) {
	return get[NIC](ctx, c, c.request("GetProjectNIC", http.MethodGet, one(kind.NIC, id)), id)
}

// ListNICs lists a network's NICs, or the project's if networkID is empty.
func (c *Client) ListNICs(ctx context.Context, networkID, selector string) ([]NIC, error) {
	req := c.request("ListProjectNICs", http.MethodGet, all(kind.NIC))
	if networkID != "" {
		req = c.request("ListNics", http.MethodGet, one(kind.Network, networkID), all(kind.NIC))
	}
	return list[NIC](ctx, c, withQuery(req, selector, false))
}

func (c *Client) ListServerNICs(ctx context.Context, serverID string) ([]NIC, error) {
	return list[NIC](ctx, c, c.request("ListServerNICs", http.MethodGet, one(kind.Server, serverID), all(kind.NIC)))
}

func (c *Client) UpdateNIC(ctx context.Context, networkID, id string, update Update) error {
	return sendJSON(ctx, c.do, c.patch("UpdateNic", one(kind.Network, networkID), one(kind.NIC, id)), update)
}

// ReplaceNICLists sends one update.
func (c *Client) ReplaceNICLists(ctx context.Context, try *transport.Try, networkID, id string, lists NICLists) error {
	req := c.patch("UpdateNic", one(kind.Network, networkID), one(kind.NIC, id))
	return sendJSON(ctx, c.once(try), req, lists)
}

// DeleteNIC sends one delete. The API may obey it even if the NIC is attached,
// so the caller must read the NIC again before a repeat.
func (c *Client) DeleteNIC(ctx context.Context, try *transport.Try, networkID, id string) error {
	req := c.request("DeleteNic", http.MethodDelete, one(kind.Network, networkID), one(kind.NIC, id))
	return c.once(try)(ctx, req)
}

func (c *Client) AttachNIC(ctx context.Context, try *transport.Try, serverID, id string) error {
	return c.once(try)(ctx, c.request("AddNicToServer", http.MethodPut, one(kind.Server, serverID), one(kind.NIC, id)))
}

func (c *Client) DetachNIC(ctx context.Context, try *transport.Try, serverID, id string) error {
	return c.once(try)(ctx, c.request("RemoveNicFromServer", http.MethodDelete, one(kind.Server, serverID), one(kind.NIC, id)))
}

package iaas

import (
	"context"
	"net/http"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// PublicIP is a public IP as read.
type PublicIP struct {
	Meta
	IP    Addr   `json:"ip"`
	NICID string `json:"networkInterface"`
}

// NewPublicIP is the body of a create.
type NewPublicIP struct {
	Labels map[string]string `json:"labels"`
}

// CreatePublicIP sends one create.
func (c *Client) CreatePublicIP(ctx context.Context, try *transport.Try, ip NewPublicIP) (*PublicIP, error) {
	return create[PublicIP](ctx, try, c.request("CreatePublicIP", http.MethodPost, all(kind.PublicIP)), ip)
}

// GetPublicIP returns the public IP with the given ID.
func (c *Client) GetPublicIP(ctx context.Context, id string) (*PublicIP, error) {
	return get[PublicIP](ctx, c, c.request("GetPublicIP", http.MethodGet, one(kind.PublicIP, id)), id)
}

// ListPublicIPs lists public IPs.
func (c *Client) ListPublicIPs(ctx context.Context, selector string) ([]PublicIP, error) {
	return list[PublicIP](ctx, c, withQuery(c.request("ListPublicIPs", http.MethodGet, all(kind.PublicIP)), selector, false))
}

// LabelPublicIP adds labels to a public IP.
func (c *Client) LabelPublicIP(ctx context.Context, id string, labels map[string]string) error {
	return c.addLabels(ctx, c.patch("UpdatePublicIP", one(kind.PublicIP, id)), labels)
}

// DeletePublicIP sends one delete. The API obeys it even if the address is
// attached, so the caller must read the address again before a repeat.
func (c *Client) DeletePublicIP(ctx context.Context, try *transport.Try, id string) error {
	req := c.request("DeletePublicIP", http.MethodDelete, one(kind.PublicIP, id))
	return try.Send(ctx, req)
}

// AttachPublicIP sends one attach.
func (c *Client) AttachPublicIP(ctx context.Context, try *transport.Try, serverID, id string) error {
	return try.Send(ctx, c.request("AddPublicIpToServer", http.MethodPut, one(kind.Server, serverID), one(kind.PublicIP, id)))
}

// DetachPublicIP sends one detach.
func (c *Client) DetachPublicIP(ctx context.Context, try *transport.Try, serverID, id string) error {
	return try.Send(ctx, c.request("RemovePublicIpFromServer", http.MethodDelete, one(kind.Server, serverID), one(kind.PublicIP, id)))
}

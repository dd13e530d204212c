package iaas

import (
	"context"
	"net/http"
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
func (c *Client) CreatePublicIP(ctx context.Context, ip NewPublicIP) (*PublicIP, error) {
	return create[PublicIP](ctx, c, c.request("CreatePublicIP", http.MethodPost, "public-ips"), ip)
}

// GetPublicIP reads a public IP.
func (c *Client) GetPublicIP(ctx context.Context, id string) (*PublicIP, error) {
	return get[PublicIP](ctx, c, c.request("GetPublicIP", http.MethodGet, "public-ips", id), id)
}

// ListPublicIPs lists public IPs.
func (c *Client) ListPublicIPs(ctx context.Context, selector string) ([]PublicIP, error) {
	return list[PublicIP](ctx, c, withQuery(c.request("ListPublicIPs", http.MethodGet, "public-ips"), selector, false))
}

// LabelPublicIP adds labels to a public IP.
func (c *Client) LabelPublicIP(ctx context.Context, id string, labels map[string]string) error {
	return c.addLabels(ctx, c.patch("UpdatePublicIP", "public-ips", id), labels)
}

// DeletePublicIP sends one delete. The API obeys it even if the address is
// attached, so the caller must read the address again before a repeat.
func (c *Client) DeletePublicIP(ctx context.Context, id string) error {
	req := c.request("DeletePublicIP", http.MethodDelete, "public-ips", id)
	req.Once = true
	return c.pipeline.Do(ctx, req)
}

// AttachPublicIP sends one attach.
func (c *Client) AttachPublicIP(ctx context.Context, serverID, id string) error {
	return c.link(ctx, "AddPublicIpToServer", http.MethodPut, serverID, "public-ips", id)
}

// DetachPublicIP sends one detach.
func (c *Client) DetachPublicIP(ctx context.Context, serverID, id string) error {
	return c.link(ctx, "RemovePublicIpFromServer", http.MethodDelete, serverID, "public-ips", id)
}

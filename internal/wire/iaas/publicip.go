package iaas

import (
	"context"
	"net/http"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

type PublicIP struct {
	Meta
	IP    Addr   `json:"ip"`
	NICID string `json:"networkInterface"`
}

type NewPublicIP struct {
	Labels map[string]string `json:"labels"`
}

func (c *Client) CreatePublicIP(ctx context.Context, try *transport.Try, ip NewPublicIP) (*PublicIP, error) {
	return create[PublicIP](ctx, try, c.request("CreatePublicIP", http.MethodPost, all(kind.PublicIP)), ip)
}

func (c *Client) GetPublicIP(ctx context.Context, id string) (*PublicIP, error) {
	return get[PublicIP](ctx, c, c.request("GetPublicIP", http.MethodGet, one(kind.PublicIP, id)), id)
}

func (c *Client) ListPublicIPs(ctx context.Context, selector string) ([]PublicIP, error) {
	return list[PublicIP](ctx, c, withQuery(c.request("ListPublicIPs", http.MethodGet, all(kind.PublicIP)), selector, false))
}

func (c *Client) UpdatePublicIP(ctx context.Context, id string, update Update) error {
	return sendJSON(ctx, c.do, c.patch("UpdatePublicIP", one(kind.PublicIP, id)), update)
}

// DeletePublicIP sends one delete. The API obeys it even if the address is
// attached, so the caller must read the address again before a repeat.
func (c *Client) DeletePublicIP(ctx context.Context, try *transport.Try, id string) error {
	req := c.request("DeletePublicIP", http.MethodDelete, one(kind.PublicIP, id))
	return c.once(try)(ctx, req)
}

func (c *Client) AttachPublicIP(ctx context.Context, try *transport.Try, serverID, id string) error {
	return c.once(try)(ctx, c.request("AddPublicIpToServer", http.MethodPut, one(kind.Server, serverID), one(kind.PublicIP, id)))
}

func (c *Client) DetachPublicIP(ctx context.Context, try *transport.Try, serverID, id string) error {
	return c.once(try)(ctx, c.request("RemovePublicIpFromServer", http.MethodDelete, one(kind.Server, serverID), one(kind.PublicIP, id)))
}

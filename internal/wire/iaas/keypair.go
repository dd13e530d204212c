package iaas

import (
	"context"
	"net/http"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

type KeyPair struct {
	Meta
	PublicKey   string `json:"publicKey"`
	Fingerprint string `json:"fingerprint"`
}

// meta gives the name as the ID, since a key pair has no other.
func (k *KeyPair) meta() *Meta {
	k.ID = k.Name
	return &k.Meta
}

type NewKeyPair struct {
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels"`
	PublicKey string            `json:"publicKey"`
}

// keyPairRequest describes a call about key pairs, which belong to the account and to no project.
func (c *Client) keyPairRequest(name, method string, path segment) transport.Request {
	req := c.request(name, method, path)
	req.URL = c.rootURL + strings.TrimPrefix(req.URL, c.projectURL)
	return req
}

func (c *Client) CreateKeyPair(ctx context.Context, try *transport.Try, k NewKeyPair) (*KeyPair, error) {
	out := &KeyPair{}
	req := c.keyPairRequest("CreateKeyPair", http.MethodPost, all(kind.KeyPair))
	req.Decode = func(body []byte) error { return decodeOne(body, out, k.Name) }
	if err := sendJSON(ctx, c.once(try), req, k); err != nil {
		return nil, err
	}
	return out, nil
}

func (c *Client) GetKeyPair(ctx context.Context, name string) (*KeyPair, error) {
	return get[KeyPair](ctx, c, c.keyPairRequest("GetKeyPair", http.MethodGet, one(kind.KeyPair, name)), name)
}

func (c *Client) ListKeyPairs(ctx context.Context, selector string) ([]KeyPair, error) {
	return list[KeyPair](ctx, c, withQuery(c.keyPairRequest("ListKeyPairs", http.MethodGet, all(kind.KeyPair)), selector, false))
}

func (c *Client) UpdateKeyPair(ctx context.Context, name string, update Update) error {
	req := c.keyPairRequest("UpdateKeyPair", http.MethodPatch, one(kind.KeyPair, name))
	req.Decode = func(body []byte) error { return decodeOne(body, &KeyPair{}, name) }
	return sendJSON(ctx, c.do, req, update)
}

// DeleteKeyPair sends one delete. A name can pass to another key, so the caller must read it
// again before a repeat.
func (c *Client) DeleteKeyPair(ctx context.Context, try *transport.Try, name string) error {
	return c.once(try)(ctx, c.keyPairRequest("DeleteKeyPair", http.MethodDelete, one(kind.KeyPair, name)))
}

package nlb

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"

	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Credential is a credential as read, which is without its password.
type Credential = v2api.CredentialsResponse

// NewCredential is the body of a create or an update.
type NewCredential = v2api.CreateCredentialsPayload

var errNoCredential = errors.New("it does not describe that credential")

// decodeCredential returns a Decode function that sets *out. id is empty for a new one.
func decodeCredential(id string, out **Credential) func([]byte) error {
	return func(body []byte) error {
		var reply v2api.GetCredentialsResponse
		if err := decodeOptional(body, &reply); err != nil {
			return err
		}
		ref := reply.Credential.GetCredentialsRef()
		if ref == "" || id != "" && ref != id {
			return errNoCredential
		}
		*out = reply.Credential
		return nil
	}
}

// hidePassword keeps the password of a request out of its errors.
func hidePassword(req *transport.Request, c NewCredential) {
	password := c.GetPassword()
	req.Secrets = []string{password, base64.StdEncoding.EncodeToString([]byte(password))}
	req.SecretFields = []string{"password"}
}

// CreateCredential sends one create.
func (c *Client) CreateCredential(ctx context.Context, try *transport.Try, payload NewCredential) (created *Credential, err error) {
	req := c.request("CreateCredentials", http.MethodPost, kind.LoadBalancerCredential.Path)
	req.Decode = decodeCredential("", &created)
	hidePassword(&req, payload)
	err = sendJSON(ctx, c.once(try), req, payload)
	return created, err
}

// UpdateCredential replaces a credential's name, user name and password.
func (c *Client) UpdateCredential(ctx context.Context, id string, payload NewCredential) (updated *Credential, err error) {
	req := c.requestFor("UpdateCredentials", http.MethodPut, kind.LoadBalancerCredential, id)
	req.Decode = decodeCredential(id, &updated)
	hidePassword(&req, payload)
	err = sendJSON(ctx, c.do, req, payload)
	return updated, err
}

// GetCredential returns the credential with the given reference.
func (c *Client) GetCredential(ctx context.Context, id string) (found *Credential, err error) {
	req := c.requestFor("GetCredentials", http.MethodGet, kind.LoadBalancerCredential, id)
	req.Decode = decodeCredential(id, &found)
	err = c.do(ctx, req)
	return found, err
}

// ListCredentials returns the project's credentials.
func (c *Client) ListCredentials(ctx context.Context) ([]Credential, error) {
	var reply v2api.ListCredentialsResponse
	req := c.request("ListCredentials", http.MethodGet, kind.LoadBalancerCredential.Path)
	req.Decode = func(body []byte) error {
		if err := decodeOptional(body, &reply); err != nil {
			return err
		}
		// An empty list may be {}, but not some other object.
		if reply.Credentials == nil && len(reply.AdditionalProperties) > 0 {
			return errors.New("it is not a list of credentials")
		}
		for _, credential := range reply.Credentials {
			if credential.GetCredentialsRef() == "" {
				return errors.New("it describes a credential without a reference")
			}
		}
		return nil
	}
	err := c.do(ctx, req)
	if errors.Is(err, transport.ErrNotEnabled) {
		return nil, c.explainNotEnabled(ctx, err)
	}
	return reply.Credentials, err
}

// DeleteCredential sends one delete. Before a repeat, the caller must check again that no balancer uses
// the credential.
func (c *Client) DeleteCredential(ctx context.Context, try *transport.Try, id string) error {
	req := c.requestFor("DeleteCredentials", http.MethodDelete, kind.LoadBalancerCredential, id)
	req.Decode = decodeNothing
	return c.once(try)(ctx, req)
}

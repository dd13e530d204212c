package nlb

import (
	"context"
	"encoding/base64"
	"errors"

	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Credential is a credential as read, which is without its password.
type Credential = v2api.CredentialsResponse

// NewCredential is the body of a create or an update.
type NewCredential = v2api.CreateCredentialsPayload

var (
	oneCredential = []*kind.Kind{kind.LoadBalancerCredential}

	errNoCredential = errors.New("it does not describe that credential")
)

// decodeCredential returns a Decode function that sets *out. id is empty for a new one.
func decodeCredential(id string, out **Credential) func([]byte) error {
	return func(body []byte) error {
		var reply v2api.GetCredentialsResponse
		if err := decodeOptional(body, &reply); err != nil {
			return err
		}
		if ref := reply.Credential.GetCredentialsRef(); ref == "" || id != "" && ref != id {
			return errNoCredential
		}
		*out = reply.Credential
		return nil
	}
}

// withPassword keeps the password of a request out of its errors.
func withPassword(req transport.Request, c NewCredential) transport.Request {
	password := c.GetPassword()
	req.Secrets, req.SecretFields = []string{password, base64.StdEncoding.EncodeToString([]byte(password))}, []string{"password"}
	return req
}

// CreateCredential sends one create.
func (c *Client) CreateCredential(ctx context.Context, try *transport.Try, payload NewCredential) (created *Credential, err error) {
	spec := withPassword(transport.Request{Name: "CreateCredentials", Decode: decodeCredential("", &created)}, payload)
	err = c.call(ctx, try.Send, spec, func(api v2api.DefaultAPI) error {
		_, err := api.CreateCredentials(ctx, c.projectID, c.region).CreateCredentialsPayload(payload).Execute()
		return err
	})
	return created, err
}

// UpdateCredential replaces a credential's name, user name and password.
func (c *Client) UpdateCredential(ctx context.Context, id string, payload NewCredential) (updated *Credential, err error) {
	spec := withPassword(transport.Request{Name: "UpdateCredentials", Subjects: oneCredential, Decode: decodeCredential(id, &updated)}, payload)
	err = c.call(ctx, c.pipeline.Do, spec, func(api v2api.DefaultAPI) error {
		_, err := api.UpdateCredentials(ctx, c.projectID, c.region, id).UpdateCredentialsPayload(v2api.UpdateCredentialsPayload(payload)).Execute()
		return err
	})
	return updated, err
}

// GetCredential returns the credential with the given reference.
func (c *Client) GetCredential(ctx context.Context, id string) (found *Credential, err error) {
	spec := transport.Request{Name: "GetCredentials", Subjects: oneCredential, Decode: decodeCredential(id, &found)}
	err = c.call(ctx, c.pipeline.Do, spec, func(api v2api.DefaultAPI) error {
		_, err := api.GetCredentials(ctx, c.projectID, c.region, id).Execute()
		return err
	})
	return found, err
}

// ListCredentials returns the project's credentials.
func (c *Client) ListCredentials(ctx context.Context) ([]Credential, error) {
	var reply v2api.ListCredentialsResponse
	spec := transport.Request{Name: "ListCredentials", Decode: func(body []byte) error {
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
	}}
	err := c.call(ctx, c.pipeline.Do, spec, func(api v2api.DefaultAPI) error {
		_, err := api.ListCredentials(ctx, c.projectID, c.region).Execute()
		return err
	})
	if errors.Is(err, transport.ErrNotEnabled) {
		return nil, c.explainNotEnabled(ctx, err)
	}
	return reply.Credentials, err
}

// DeleteCredential sends one delete. The caller must see again that it is unused before a repeat.
func (c *Client) DeleteCredential(ctx context.Context, try *transport.Try, id string) error {
	spec := transport.Request{Name: "DeleteCredentials", Subjects: oneCredential, Decode: func(body []byte) error {
		return decodeOptional(body, &struct{}{})
	}}
	return c.call(ctx, try.Send, spec, func(api v2api.DefaultAPI) error {
		_, err := api.DeleteCredentials(ctx, c.projectID, c.region, id).Execute()
		return err
	})
}

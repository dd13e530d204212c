package iaas

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

type Volume struct {
	Meta
	Zone             string `json:"availabilityZone"`
	Size             int    `json:"size"`
	PerformanceClass string `json:"performanceClass"`
	ServerID         string `json:"serverId"`
	Source           Source `json:"source"`
}

type NewVolume struct {
	Name             string            `json:"name,omitempty"`
	Labels           map[string]string `json:"labels"`
	Zone             string            `json:"availabilityZone"`
	Size             int               `json:"size"`
	PerformanceClass string            `json:"performanceClass,omitempty"`
	Source           Source            `json:"source,omitzero"`
}

func (c *Client) CreateVolume(ctx context.Context, try *transport.Try, v NewVolume) (*Volume, error) {
	req := c.request("CreateVolume", http.MethodPost, all(kind.Volume))
	req.TooLargeIsQuota = true
	return create[Volume](ctx, try, req, v)
}

func (c *Client) GetVolume(ctx context.Context, id string) (*Volume, error) {
	return get[Volume](ctx, c, c.request("GetVolume", http.MethodGet, one(kind.Volume, id)), id)
}

func (c *Client) ListVolumes(ctx context.Context, selector string) ([]Volume, error) {
	return list[Volume](ctx, c, withQuery(c.request("ListVolumes", http.MethodGet, all(kind.Volume)), selector, false))
}

func (c *Client) UpdateVolume(ctx context.Context, id string, update Update) error {
	return sendJSON(ctx, c.do, c.patch("UpdateVolume", one(kind.Volume, id)), update)
}

// DeleteVolume sends one delete. The caller must read the volume again before a repeat,
// since it may have been attached meanwhile.
func (c *Client) DeleteVolume(ctx context.Context, try *transport.Try, id string) error {
	return c.once(try)(ctx, c.request("DeleteVolume", http.MethodDelete, one(kind.Volume, id)))
}

func (c *Client) ResizeVolume(ctx context.Context, try *transport.Try, id string, sizeGB int) error {
	req := c.request("ResizeVolume", http.MethodPost, one(kind.Volume, id))
	req.URL += "/resize"
	req.TooLargeIsQuota = true
	return sendJSON(ctx, c.once(try), req, struct {
		Size int `json:"size"`
	}{sizeGB})
}

func (c *Client) attachmentRequest(name, method, serverID, id string) transport.Request {
	req := c.request(name, method, one(kind.Server, serverID))
	req.URL += "/volume-attachments/" + url.PathEscape(id)
	req.Subjects = []*kind.Kind{kind.Volume, kind.Server}
	req.SubjectIDs = []string{id, serverID}
	return req
}

// AttachVolume sends one attach, of a volume that is to outlive its server.
func (c *Client) AttachVolume(ctx context.Context, try *transport.Try, serverID, id string) error {
	req := c.attachmentRequest("AddVolumeToServer", http.MethodPut, serverID, id)
	req.Decode = func(body []byte) error {
		var attachment struct {
			VolumeID string `json:"volumeId"`
		}
		if err := json.Unmarshal(body, &attachment); err != nil {
			return err
		}
		if strings.EqualFold(attachment.VolumeID, id) {
			return nil
		}
		return errOtherID
	}
	return sendJSON(ctx, c.once(try), req, struct {
		DeleteOnTermination bool `json:"deleteOnTermination"`
	}{false})
}

func (c *Client) DetachVolume(ctx context.Context, try *transport.Try, serverID, id string) error {
	return c.once(try)(ctx, c.attachmentRequest("RemoveVolumeFromServer", http.MethodDelete, serverID, id))
}

// Package iaas speaks the IaaS v2 API: one method a request, with only the
// fields that the library uses. It holds no policy, except that it accepts a
// reply only if it is well formed and about the resource that was asked for.
//
// It stands in for the SDK's generated module, and is the one package that
// would change if that module were adopted.
package iaas

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/stackit-machinery/machinery/internal/sentinel"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A Client sends requests for one project and region.
type Client struct {
	pipeline              *transport.Pipeline
	projectURL, regionURL string
}

// New returns a Client for the API at endpoint.
func New(pipeline *transport.Pipeline, endpoint, projectID, region string) *Client {
	return &Client{
		pipeline:   pipeline,
		projectURL: endpoint + path("v2", "projects", projectID, "regions", region),
		regionURL:  endpoint + path("v2", "regions", region),
	}
}

func path(segments ...string) string {
	var b strings.Builder
	for _, segment := range segments {
		b.WriteString("/" + url.PathEscape(segment))
	}
	return b.String()
}

// absentFrom maps a collection to the sentinel for a missing member.
var absentFrom = map[string]error{
	"servers":         sentinel.ErrServerNotFound,
	"nics":            sentinel.ErrNicNotFound,
	"networks":        sentinel.ErrNetworkNotFound,
	"volumes":         sentinel.ErrVolumeNotFound,
	"security-groups": sentinel.ErrSecurityGroupNotFound,
	"rules":           sentinel.ErrNotFound,
	"public-ips":      sentinel.ErrPublicIPNotFound,
}

// request describes a call to a path that alternates collections and IDs.
func (c *Client) request(name, method string, segments ...string) transport.Request {
	req := transport.Request{Service: transport.IaaS, Name: name, Method: method, URL: c.projectURL + path(segments...)}
	for i := 0; i+1 < len(segments); i += 2 {
		req.Absent = slices.Insert(req.Absent, 0, absentFrom[segments[i]])
	}
	return req
}

func withQuery(req transport.Request, selector string, details bool) transport.Request {
	query := url.Values{}
	if selector != "" {
		query.Set("label_selector", selector)
	}
	if details {
		query.Set("details", "true")
	}
	if len(query) > 0 {
		req.URL += "?" + query.Encode()
	}
	return req
}

// resource is a pointer to a wire type that embeds Meta.
type resource[T any] interface {
	*T
	meta() *Meta
}

var (
	errNoID    = errors.New("it describes a resource without an ID")
	errOtherID = errors.New("it describes another resource")
	errNoItems = errors.New("it is a list without items")
)

// get reads the resource with the given ID. One that reports itself deleted is absent.
func get[T any, P resource[T]](ctx context.Context, c *Client, req transport.Request, id string) (*T, error) {
	var out *T
	req.Decode = func(body []byte) error {
		out = new(T)
		return decodeOne(body, P(out), id)
	}
	if err := c.pipeline.Do(ctx, req); err != nil {
		return nil, err
	}
	if P(out).meta().deleted() {
		return nil, req.Absent[0]
	}
	return out, nil
}

func decodeOne(body []byte, out interface{ meta() *Meta }, id string) error {
	if err := json.Unmarshal(body, out); err != nil {
		return err
	}
	if !strings.EqualFold(out.meta().ID, id) {
		return errOtherID
	}
	return nil
}

// list reads a collection, less the members that report themselves deleted.
func list[T any, P resource[T]](ctx context.Context, c *Client, req transport.Request) ([]T, error) {
	var items []T
	req.Decode = func(body []byte) (err error) {
		if items, err = decodeItems[T](body); err != nil {
			return err
		}
		for i := range items {
			if P(&items[i]).meta().ID == "" {
				return errNoID
			}
		}
		return nil
	}
	if err := c.pipeline.Do(ctx, req); err != nil {
		return nil, err
	}
	kept := items[:0]
	for i := range items {
		if !P(&items[i]).meta().deleted() {
			kept = append(kept, items[i])
		}
	}
	return kept, nil
}

func decodeItems[T any](body []byte) ([]T, error) {
	var reply struct {
		Items []T `json:"items"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, err
	}
	if reply.Items == nil {
		return nil, errNoItems
	}
	return reply.Items, nil
}

// create sends payload once.
func create[T any, P resource[T], Payload any](ctx context.Context, c *Client, req transport.Request, payload Payload) (*T, error) {
	out := new(T)
	// Whatever a create's 404 names is a reference, even if it is part of the path.
	req.Once, req.Absent = true, nil
	req.Decode = func(body []byte) error {
		if err := json.Unmarshal(body, out); err != nil {
			return err
		}
		if uuid.Validate(P(out).meta().ID) != nil {
			return errNoID
		}
		return nil
	}
	if err := send(ctx, c, req, payload); err != nil {
		return nil, err
	}
	return out, nil
}

func send[Payload any](ctx context.Context, c *Client, req transport.Request, payload Payload) (err error) {
	if req.Body, err = json.Marshal(payload); err != nil {
		return fmt.Errorf("%w: %w", sentinel.ErrInvalid, err)
	}
	return c.pipeline.Do(ctx, req)
}

// patch describes an update, whose reply is the resource at the end of the path.
func (c *Client) patch(name string, segments ...string) transport.Request {
	req := c.request(name, http.MethodPatch, segments...)
	req.Decode = func(body []byte) error { return decodeOne(body, &Meta{}, segments[len(segments)-1]) }
	return req
}

// addLabels sets the given labels. The API merges them, so a repeat is harmless.
func (c *Client) addLabels(ctx context.Context, req transport.Request, labels map[string]string) error {
	return send(ctx, c, req, struct {
		Labels map[string]string `json:"labels"`
	}{labels})
}

func (c *Client) delete(ctx context.Context, name string, segments ...string) error {
	return c.pipeline.Do(ctx, c.request(name, http.MethodDelete, segments...))
}

// link attaches to a server or detaches from it. The caller has just read the
// attachment and must do so again before a repeat.
func (c *Client) link(ctx context.Context, name, method, serverID, collection, id string) error {
	req := c.request(name, method, "servers", serverID, collection, id)
	req.Once = true
	return c.pipeline.Do(ctx, req)
}

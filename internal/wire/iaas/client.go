// Package iaas speaks the IaaS v2 API: one method for each request, with only the
// fields that the library uses. It holds no policy, except that it accepts a reply
// only if that is well formed and about the resource that was asked for.
//
// A method that takes a [*transport.Try] is a write that must not be repeated
// without reading again. It is sent once. The others retry by themselves.
//
// A type such as [Volume] is a resource as it is read, and [NewVolume] is the body of its create.
// A Label method adds labels, and keeps the others.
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

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Client sends requests for one project and region.
type Client struct {
	pipeline  *transport.Pipeline
	rechecker kind.Rechecker

	// projectURL is that of the project's part in the region.
	rootURL, wholeProjectURL, projectURL, regionURL string
}

// New returns a Client for the API at endpoint.
func New(pipeline *transport.Pipeline, rechecker kind.Rechecker, endpoint, projectID, region string) *Client {
	root := endpoint + "/v2"
	inRegion := "/regions/" + url.PathEscape(region)
	project := root + "/projects/" + url.PathEscape(projectID)
	return &Client{
		pipeline:        pipeline,
		rechecker:       rechecker,
		rootURL:         root,
		wholeProjectURL: project,
		projectURL:      project + inRegion,
		regionURL:       root + inRegion,
	}
}

// do sends a request that is safe to repeat.
func (c *Client) do(ctx context.Context, req transport.Request) error {
	return transport.Rechecked(c.rechecker, c.pipeline.Do)(ctx, req)
}

// once returns the function that sends a write which must not be repeated without reading again.
func (c *Client) once(try *transport.Try) transport.SendFunc {
	return try.Rechecked(c.rechecker, try.Send)
}

// A segment is a part of a URL's path: one resource, or all of a kind.
type segment struct {
	kind *kind.Kind
	id   string
	all  bool
}

func one(k *kind.Kind, id string) segment { return segment{kind: k, id: id} }
func all(k *kind.Kind) segment            { return segment{kind: k, all: true} }

// request describes a call to a path within the project.
func (c *Client) request(name, method string, path ...segment) transport.Request {
	req := transport.Request{Service: transport.IaaS, Name: name, Method: method, URL: c.projectURL, Trim: dropUserData}
	for _, s := range path {
		req.URL += "/" + s.kind.Path
		if !s.all {
			req.URL += "/" + url.PathEscape(s.id)
			req.Subjects = slices.Insert(req.Subjects, 0, s.kind)
			req.SubjectIDs = slices.Insert(req.SubjectIDs, 0, s.id)
		}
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

// get returns the resource with the given ID. One with the status DELETED is not found.
func get[T any, P resource[T]](ctx context.Context, c *Client, req transport.Request, id string) (*T, error) {
	var out *T
	req.Decode = func(body []byte) error {
		out = new(T)
		return decodeOne(body, P(out), id)
	}
	if err := c.do(ctx, req); err != nil {
		return nil, err
	}
	if P(out).meta().deleted() {
		return nil, req.Subjects[0].NotFound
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

// list returns a collection, without the members that have the status DELETED.
func list[T any, P resource[T]](ctx context.Context, c *Client, req transport.Request) ([]T, error) {
	var items []T
	req.Decode = func(body []byte) (err error) {
		items, err = decodeItems[T](body)
		if err != nil {
			return err
		}
		for i := range items {
			if P(&items[i]).meta().ID == "" {
				return errNoID
			}
		}
		return nil
	}
	if err := c.do(ctx, req); err != nil {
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

// create sends payload once, and returns the new resource.
func create[T any, P resource[T], Payload any](ctx context.Context, try *transport.Try, req transport.Request, payload Payload) (*T, error) {
	out := new(T)
	// A 404 from a create means that something it refers to is missing, even if the path names that resource.
	req.Subjects = nil
	req.SubjectIDs = nil
	req.Decode = func(body []byte) error {
		if err := json.Unmarshal(body, out); err != nil {
			return err
		}
		if uuid.Validate(P(out).meta().ID) != nil {
			return errNoID
		}
		return nil
	}
	if err := sendJSON(ctx, try.Send, req, payload); err != nil {
		return nil, err
	}
	return out, nil
}

// sendJSON sends req with payload as its body, through Client.do or Client.once.
func sendJSON[Payload any](ctx context.Context, send transport.SendFunc, req transport.Request, payload Payload) (err error) {
	req.Body, err = json.Marshal(payload)
	if err != nil {
		return fmt.Errorf("%w: %w", sentinel.ErrInvalid, err)
	}
	return send(ctx, req)
}

// patch describes an update, whose reply is the resource at the end of the path.
func (c *Client) patch(name string, path ...segment) transport.Request {
	req := c.request(name, http.MethodPatch, path...)
	req.Decode = func(body []byte) error { return decodeOne(body, &Meta{}, path[len(path)-1].id) }
	return req
}

// delete sends a delete that is safe to repeat.
func (c *Client) delete(ctx context.Context, name string, path ...segment) error {
	return c.do(ctx, c.request(name, http.MethodDelete, path...))
}

// Package nlb speaks the Load Balancer v2 API, with the SDK's models. It does not use the SDK's
// client, which takes an empty or foreign reply for a result.
//
// A method that takes a [*transport.Try] is a write that must not be repeated
// without reading again. It is sent once. The others retry by themselves.
package nlb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Client sends requests for one project and region.
type Client struct {
	pipeline       *transport.Pipeline
	rechecker      kind.Rechecker
	projectURL     string
	confirmProject func(context.Context) error
}

// New returns a Client for the API at endpoint. confirmProject must return nil
// only if another API shows that the project exists in the region.
func New(pipeline *transport.Pipeline, rechecker kind.Rechecker, endpoint, projectID, region string, confirmProject func(context.Context) error) *Client {
	return &Client{
		pipeline:       pipeline,
		rechecker:      rechecker,
		projectURL:     endpoint + "/v2/projects/" + url.PathEscape(projectID) + "/regions/" + url.PathEscape(region),
		confirmProject: confirmProject,
	}
}

// SendRaw sends a user's own request to a path within the project's region.
func (c *Client) SendRaw(ctx context.Context, raw transport.Raw) error {
	return c.pipeline.SendRaw(ctx, c.rechecker, transport.LoadBalancer, c.projectURL, raw, c.explained)
}

// request describes a call to a path within the project.
func (c *Client) request(name, method, path string) transport.Request {
	return transport.Request{Service: transport.LoadBalancer, Name: name, Method: method, URL: c.projectURL + "/" + path}
}

// requestFor describes a call about one resource.
func (c *Client) requestFor(name, method string, k *kind.Kind, id string) transport.Request {
	req := c.request(name, method, k.Path+"/"+url.PathEscape(id))
	req.Subjects = []*kind.Kind{k}
	req.SubjectIDs = []string{id}
	return req
}

// do sends a request that is safe to repeat.
func (c *Client) do(ctx context.Context, req transport.Request) error {
	return transport.Rechecked(c.rechecker, c.explained(c.pipeline.Do))(ctx, req)
}

// once returns the function that sends a write which must not be repeated without reading again.
func (c *Client) once(try *transport.Try) transport.SendFunc {
	return try.Rechecked(c.rechecker, c.explained(try.Send))
}

func sendJSON[Payload any](ctx context.Context, send transport.SendFunc, req transport.Request, payload Payload) (err error) {
	req.Body, err = json.Marshal(payload)
	if err != nil {
		return fmt.Errorf("%w: %w", sentinel.ErrInvalid, err)
	}
	return send(ctx, req)
}

// explained wraps send, so that "Service not enabled" becomes the absence of what a request names.
func (c *Client) explained(send transport.SendFunc) transport.SendFunc {
	return func(ctx context.Context, req transport.Request) error {
		err := send(ctx, req)
		if errors.Is(err, transport.ErrNotEnabled) && len(req.Subjects) > 0 {
			// The request names a load balancer or a credential, and the project has none.
			return cmp.Or(c.explainNotEnabled(ctx, err), req.Subjects[len(req.Subjects)-1].NotFound)
		}
		return err
	}
}

// explainNotEnabled returns nil if the API's refusal "Service not enabled" means
// that the project has no load balancer: the first create enables the service.
// A project that does not exist gets the same words, so the project is confirmed.
func (c *Client) explainNotEnabled(ctx context.Context, refusal error) error {
	err := c.confirmProject(ctx)
	switch {
	case err == nil:
		return nil
	case sentinel.IsAny(err, sentinel.ErrForbidden, sentinel.ErrProjectUnavailable):
		// A 403 from IaaS may mean a wrong project too, since a credential has no rights there.
		return fmt.Errorf("%w; listing servers to confirm the project: %w", refusal, err)
	}
	return fmt.Errorf("listing servers to confirm a project without load balancers: %w", err)
}

// maxReplyBytes limits a reply, and all the pages of a list. It is lower than the transport's
// limit, because the SDK's models take much more memory than those for IaaS.
const maxReplyBytes = 8 << 20

var errTooManyBytes = fmt.Errorf("larger than %d MiB of load balancers", maxReplyBytes>>20)

// decodeBalancer returns a Decode function that sets *out to the named balancer.
func decodeBalancer(name string, out **Balancer) func([]byte) error {
	return func(body []byte) error {
		if len(body) > maxReplyBytes {
			return transport.PastLimit(errTooManyBytes)
		}
		var lb Balancer
		if err := json.Unmarshal(body, &lb); err != nil {
			return err
		}
		if lb.GetName() != name {
			return errors.New("it does not describe that load balancer")
		}
		*out = &lb
		return nil
	}
}

// Get returns the balancer with the given name.
func (c *Client) Get(ctx context.Context, name string) (lb *Balancer, err error) {
	req := c.requestFor("GetLoadBalancer", http.MethodGet, kind.LoadBalancer, name)
	req.Decode = decodeBalancer(name, &lb)
	err = c.do(ctx, req)
	return lb, err
}

// hidePushURLs keeps the push URLs of a request, which may hold tokens, out of its errors.
func hidePushURLs(req *transport.Request, options *Options) {
	o := options.GetObservability()
	req.Secrets = []string{o.Metrics.GetPushUrl(), o.Logs.GetPushUrl()}
	req.SecretFields = []string{"options.observability.metrics.pushUrl", "options.observability.logs.pushUrl"}
}

// Create sends one create.
func (c *Client) Create(ctx context.Context, try *transport.Try, payload NewBalancer) (lb *Balancer, err error) {
	req := c.request("CreateLoadBalancer", http.MethodPost, kind.LoadBalancer.Path)
	req.Decode = decodeBalancer(payload.GetName(), &lb)
	hidePushURLs(&req, payload.Options)
	err = sendJSON(ctx, c.once(try), req, payload)
	return lb, err
}

// Replace writes back, once, a balancer that was read and then edited. The API
// refuses it if the balancer has changed since.
func (c *Client) Replace(ctx context.Context, try *transport.Try, edited *Balancer) (lb *Balancer, err error) {
	payload, err := writable(edited)
	if err != nil {
		return nil, err
	}
	req := c.requestFor("UpdateLoadBalancer", http.MethodPut, kind.LoadBalancer, edited.GetName())
	req.Decode = decodeBalancer(edited.GetName(), &lb)
	hidePushURLs(&req, payload.Options)
	err = sendJSON(ctx, c.once(try), req, payload)
	return lb, err
}

// ReplacePool writes a whole pool, once. There is no version: the last write wins.
func (c *Client) ReplacePool(ctx context.Context, try *transport.Try, balancer string, pool Pool) error {
	req := c.requestFor("UpdateTargetPool", http.MethodPut, kind.LoadBalancer, balancer)
	req.URL += "/" + kind.TargetPool.Path + "/" + url.PathEscape(pool.GetName())
	req.Subjects = []*kind.Kind{kind.TargetPool, kind.LoadBalancer}
	req.SubjectIDs = []string{pool.GetName(), balancer}
	req.Decode = func(body []byte) error { return decodeOptional(body, &Pool{}) }
	return sendJSON(ctx, c.once(try), req, pool)
}

// Delete sends one delete. A name can pass to another balancer, so the caller
// must read it again before a repeat.
func (c *Client) Delete(ctx context.Context, try *transport.Try, name string) error {
	req := c.requestFor("DeleteLoadBalancer", http.MethodDelete, kind.LoadBalancer, name)
	req.Decode = decodeNothing
	return c.once(try)(ctx, req)
}

// GetQuota returns how many balancers the project may have, and has. It returns
// [transport.ErrNotEnabled] as it is.
func (c *Client) GetQuota(ctx context.Context) (limit, used int, err error) {
	var quota v2api.GetQuotaResponse
	req := c.request("GetQuota", http.MethodGet, "quota")
	req.Decode = func(body []byte) error { return decodeOptional(body, &quota) }
	err = c.do(ctx, req)
	return int(quota.GetMaxLoadBalancers()), int(quota.GetUsedLoadBalancers()), err
}

func decodeNothing(body []byte) error { return decodeOptional(body, &struct{}{}) }

// decodeOptional reads a reply whose every field is optional, which almost any
// other JSON would pass for.
func decodeOptional[T any](body []byte, out *T) error {
	if len(body) > maxReplyBytes {
		return transport.PastLimit(errTooManyBytes)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return err
	}
	if fields == nil {
		return errors.New("it is null")
	}
	for _, key := range []string{"error", "message", "msg", "code", "status"} {
		_, ok := fields[key]
		if ok {
			return errors.New("it is an error with the status of a success")
		}
	}
	return json.Unmarshal(body, out)
}

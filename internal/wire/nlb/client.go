// Package nlb calls the Load Balancer v2 API through the SDK. The SDK builds
// the requests and defines the models; package transport carries them.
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

	"github.com/stackitcloud/stackit-sdk-go/core/config"
	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Client sends requests for one project and region.
type Client struct {
	pipeline                    *transport.Pipeline
	endpoint, projectID, region string
	confirmProject              func(context.Context) error
}

// New returns a Client for the API at endpoint. confirmProject must return nil
// only if another API shows that the project exists in the region.
func New(pipeline *transport.Pipeline, endpoint, projectID, region string, confirmProject func(context.Context) error) *Client {
	return &Client{pipeline, endpoint, projectID, region, confirmProject}
}

// Retry is [transport.Pipeline.Retry].
func (c *Client) Retry(ctx context.Context, f func(*transport.Try) error) error {
	return c.pipeline.Retry(ctx, f)
}

// explainNotEnabled returns nil if the API's refusal "Service not enabled" means
// that the project has no load balancer: the first create enables the service.
// A project that does not exist gets the same words, so the project is confirmed.
func (c *Client) explainNotEnabled(ctx context.Context, refusal error) error {
	err := c.confirmProject(ctx)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sentinel.ErrForbidden), errors.Is(err, sentinel.ErrProjectUnavailable):
		// A credential has no rights in a wrong project, which IaaS may say first.
		return fmt.Errorf("%w; listing servers to confirm the project: %w", refusal, err)
	}
	return fmt.Errorf("listing servers to confirm a project without load balancers: %w", err)
}

// call lets the SDK build a request, and sends it as spec describes. The SDK is
// handed no reply, because it takes an empty or foreign one for a result:
// spec.Decode reads it into the SDK's models instead.
func (c *Client) call(ctx context.Context, send func(context.Context, transport.Request) error, spec transport.Request, build func(v2api.DefaultAPI) error) error {
	spec.Service = transport.LoadBalancer
	capture := transport.Bridge(func(req transport.Request) ([]byte, error) {
		spec.Method, spec.URL, spec.Body = req.Method, req.URL, req.Body
		return nil, nil
	})
	sdk, err := v2api.NewAPIClient(config.WithEndpoint(c.endpoint), config.WithCustomAuth(capture))
	if err == nil {
		err = build(sdk.DefaultAPI)
	}
	if err != nil {
		return fmt.Errorf("building the request: %w", err)
	}
	err = send(ctx, spec)
	if errors.Is(err, transport.ErrNotEnabled) && len(spec.Subjects) > 0 {
		// The request names a load balancer or a credential, and the project has none.
		return cmp.Or(c.explainNotEnabled(ctx, err), spec.Subjects[len(spec.Subjects)-1].NotFound)
	}
	return err
}

// maxReplyBytes limits a reply, and all the pages of a list. It is lower than the transport's
// limit, because the SDK's models take much more memory than those for IaaS.
const maxReplyBytes = 8 << 20

var errTooManyBytes = fmt.Errorf("larger than %d MiB of load balancers", maxReplyBytes>>20)

var oneBalancer = []*kind.Kind{kind.LoadBalancer}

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
	spec := transport.Request{Name: "GetLoadBalancer", Subjects: oneBalancer, Decode: decodeBalancer(name, &lb)}
	err = c.call(ctx, c.pipeline.Do, spec, func(api v2api.DefaultAPI) error {
		_, err := api.GetLoadBalancer(ctx, c.projectID, c.region, name).Execute()
		return err
	})
	return lb, err
}

// withPushURLs keeps the push URLs of a request, which may hold tokens, out of its errors.
func withPushURLs(req transport.Request, options *Options) transport.Request {
	o := options.GetObservability()
	req.Secrets = []string{o.Metrics.GetPushUrl(), o.Logs.GetPushUrl()}
	req.SecretFields = []string{"options.observability.metrics.pushUrl", "options.observability.logs.pushUrl"}
	return req
}

// Create sends one create.
func (c *Client) Create(ctx context.Context, try *transport.Try, payload NewBalancer) (lb *Balancer, err error) {
	spec := withPushURLs(transport.Request{Name: "CreateLoadBalancer", Decode: decodeBalancer(payload.GetName(), &lb)}, payload.Options)
	err = c.call(ctx, try.Send, spec, func(api v2api.DefaultAPI) error {
		_, err := api.CreateLoadBalancer(ctx, c.projectID, c.region).CreateLoadBalancerPayload(payload).Execute()
		return err
	})
	return lb, err
}

// Replace writes back, once, a balancer that was read and then edited. The API
// refuses it if the balancer has changed since.
func (c *Client) Replace(ctx context.Context, try *transport.Try, edited *Balancer) (lb *Balancer, err error) {
	payload, err := writable(edited)
	if err != nil {
		return nil, err
	}
	name := edited.GetName()
	spec := withPushURLs(transport.Request{Name: "UpdateLoadBalancer", Subjects: oneBalancer, Decode: decodeBalancer(name, &lb)}, payload.Options)
	err = c.call(ctx, try.Send, spec, func(api v2api.DefaultAPI) error {
		_, err := api.UpdateLoadBalancer(ctx, c.projectID, c.region, name).UpdateLoadBalancerPayload(payload).Execute()
		return err
	})
	return lb, err
}

// ReplacePool writes a whole pool, once. There is no version: the last write wins.
func (c *Client) ReplacePool(ctx context.Context, try *transport.Try, balancer string, pool Pool) error {
	spec := transport.Request{
		Name:     "UpdateTargetPool",
		Subjects: []*kind.Kind{kind.TargetPool, kind.LoadBalancer},
		Decode:   func(body []byte) error { return decodeOptional(body, &Pool{}) },
	}
	return c.call(ctx, try.Send, spec, func(api v2api.DefaultAPI) error {
		_, err := api.UpdateTargetPool(ctx, c.projectID, c.region, balancer, pool.GetName()).
			UpdateTargetPoolPayload(v2api.UpdateTargetPoolPayload(pool)).Execute()
		return err
	})
}

// Delete sends one delete. A name can pass to another balancer, so the caller
// must read it again before a repeat.
func (c *Client) Delete(ctx context.Context, try *transport.Try, name string) error {
	spec := transport.Request{Name: "DeleteLoadBalancer", Subjects: oneBalancer, Decode: func(body []byte) error {
		return decodeOptional(body, &struct{}{})
	}}
	return c.call(ctx, try.Send, spec, func(api v2api.DefaultAPI) error {
		_, err := api.DeleteLoadBalancer(ctx, c.projectID, c.region, name).Execute()
		return err
	})
}

// GetQuota returns how many balancers the project may have, and has. It returns
// [transport.ErrNotEnabled] as it is.
func (c *Client) GetQuota(ctx context.Context) (limit, used int, err error) {
	var quota v2api.GetQuotaResponse
	spec := transport.Request{Name: "GetQuota", Decode: func(body []byte) error { return decodeOptional(body, &quota) }}
	err = c.call(ctx, c.pipeline.Do, spec, func(api v2api.DefaultAPI) error {
		_, err := api.GetQuota(ctx, c.projectID, c.region).Execute()
		return err
	})
	return int(quota.GetMaxLoadBalancers()), int(quota.GetUsedLoadBalancers()), err
}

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
		if _, ok := fields[key]; ok {
			return errors.New("it is an error with the status of a success")
		}
	}
	return json.Unmarshal(body, out)
}

package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// reply is the cloud's answer before it is put on a transport.
type reply struct {
	status      int
	contentType string
	body        []byte
	retryAfter  time.Duration
	requestID   uint64
	// missing is how many promised bytes of the body never arrive.
	missing int
	// reset means that the connection breaks in place of a reply.
	reset bool
}

func jsonReply(status int, v any) reply {
	if v == nil {
		return reply{status: status}
	}
	body, err := json.Marshal(v)
	if err != nil {
		return textReply(http.StatusInternalServerError, "the fake could not encode its reply: "+err.Error())
	}
	return reply{status: status, contentType: "application/json", body: body}
}

func textReply(status int, text string) reply {
	return reply{status: status, contentType: "text/plain; charset=utf-8", body: []byte(text)}
}

// exchange takes a request through the cloud and records it. It fails only
// when the request's context ends.
func (c *Cloud) exchange(req *http.Request, body []byte) (reply, error) {
	ctx := req.Context()
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	r := newRequest(req, body)
	call := Call{
		Time: time.Now(), Op: r.route.op, Method: r.route.method, Path: req.URL.RequestURI(),
		Resource: r.id, Write: r.isWrite(), RequestBytes: len(body),
	}

	c.mu.Lock()
	c.requests++
	requestID, hooks := c.requests, c.before
	c.mu.Unlock()
	for _, hook := range hooks {
		(*hook)(call)
	}

	rep, err := c.travel(ctx, r, &call)
	if err == nil && !rep.reset {
		rep.requestID = requestID
		call.Status, call.ResponseBytes = rep.status, len(rep.body)
	}
	c.record(call)
	return rep, err
}

// travel spends half of the latency on each side of the commit, so that a
// reply can be out of date, or lost to a deadline, when it arrives.
func (c *Cloud) travel(ctx context.Context, r *request, call *Call) (reply, error) {
	hit := c.drawFaults(r)
	call.Faulted = hit.fired
	inbound := c.cfg.Latency / 2
	if err := sleep(ctx, inbound+hit.delayBefore); err != nil {
		return reply{}, err
	}
	var rep reply
	if hit.reachesAPI(r) {
		rep = c.commit(r, call)
	}
	if hit.failure != nil {
		rep = hit.failure.Effect.spoil(r.route.service, rep)
	}
	return rep, sleep(ctx, c.cfg.Latency-inbound+hit.delayAfter)
}

// commit is the API proper: one atomic step on the model.
func (c *Cloud) commit(r *request, call *Call) reply {
	c.lock()
	defer c.mu.Unlock()
	if err := c.admit(r); err != nil {
		return r.route.service.errorReply(err)
	}
	result, err := r.route.handle(r)
	if err != nil {
		return r.route.service.errorReply(err)
	}
	call.Committed = call.Write
	if r.route.method == http.MethodPost {
		call.Resource = createdID(result)
	}
	return jsonReply(r.route.status, result)
}

// admit checks the caller's access and finds the project.
func (c *Cloud) admit(r *request) error {
	r.cloud = c
	if r.route.service == tokenAPI || r.route.op == "" {
		return nil
	}
	if err := c.authenticate(r.authorization); err != nil {
		return err
	}
	for _, allowed := range c.restrictions {
		if !slices.Contains(*allowed, r.route.op) {
			return refuse(http.StatusForbidden, "Forbidden: no permission for %s", r.route.op)
		}
	}
	if r.projectID == "" {
		return nil
	}
	switch r.project = c.project(r.projectID, r.region); {
	case !isUUID(r.projectID):
		return errInvalidUUID
	case r.route.service == balancerAPI && !c.servesBalancers(r):
		return refuse(http.StatusForbidden, "Service not enabled")
	case r.project == nil:
		return notFound("project")
	}
	return nil
}

// servesBalancers reports whether the load balancer service is enabled for the
// request's project, or the request enables it.
func (c *Cloud) servesBalancers(r *request) bool {
	return r.project != nil &&
		(!c.cfg.BalancerServiceOnDemand || len(r.project.balancers.byID) > 0 || r.route.op == "CreateLoadBalancer")
}

// Restrict refuses every operation but these and the token endpoint.
func (c *Cloud) Restrict(ops []string) (lift func(), err error) {
	for _, op := range ops {
		if err := checkOp(op); err != nil {
			return nil, err
		}
	}
	return register(c, &c.restrictions, ops), nil
}

func checkOp(op string) error {
	if !slices.Contains(Ops(), op) {
		return fmt.Errorf("unknown operation %q", op)
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

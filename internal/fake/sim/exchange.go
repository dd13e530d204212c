package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// reply is the cloud's response, before RoundTrip or ServeHTTP sends it.
type reply struct {
	status      int
	contentType string
	body        []byte
	retryAfter  time.Duration
	// serial numbers the cloud's requests.
	serial    uint64
	requestID string
	// missing is how many bytes of the declared Content-Length are never sent.
	missing int
	// reset means that the connection is reset instead of sending a response.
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

// exchange handles a request and records the call. It returns an error only if
// the request's context is done.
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
	if call.Write && call.Op != "" && len(body) > 0 {
		c.bodies.add(call.Op, body)
	}
	serial := c.requests
	hooks := c.before
	c.mu.Unlock()
	r.requestID = r.route.service.requestID(serial)
	for _, hook := range hooks {
		(*hook)(call)
	}

	rep, err := c.serveWithFaults(ctx, r, &call)
	if err == nil && !rep.reset {
		rep.serial = serial
		rep.requestID = r.requestID
		call.Status = rep.status
		call.ResponseBytes = len(rep.body)
	}
	c.record(call)
	return rep, err
}

// serveWithFaults handles a request, applying faults and latency. Half of the
// latency passes before the commit and half after it, so that a reply can be
// stale when it arrives, or be lost to a timeout.
func (c *Cloud) serveWithFaults(ctx context.Context, r *request, call *Call) (reply, error) {
	if !c.withinRateLimit() {
		return Effect{Kind: RateLimit}.replaceReply(r.route.service, reply{}), sleep(ctx, c.opts.Latency)
	}
	hit := c.matchFaults(r)
	call.Faulted = hit.fired
	inbound := c.opts.Latency / 2
	if err := sleep(ctx, inbound+hit.delayBefore); err != nil {
		return reply{}, err
	}
	var rep reply
	if hit.reachesAPI(r) {
		rep = c.commit(r, call)
	}
	switch {
	case hit.failure == nil:
	case hit.failure.Effect.changesCommit():
		rep = c.commitFaulty(r, call, hit.failure.Effect)
	default:
		rep = hit.failure.Effect.replaceReply(r.route.service, rep)
	}
	return rep, sleep(ctx, c.opts.Latency-inbound+hit.delayAfter)
}

// commit checks access and runs the route's handler, as one atomic step on the
// model.
func (c *Cloud) commit(r *request, call *Call) reply {
	c.lock()
	defer c.mu.Unlock()
	return c.commitLocked(r, call)
}

func (c *Cloud) commitLocked(r *request, call *Call) reply {
	if err := c.checkAccess(r); err != nil {
		return r.route.service.errorReply(err)
	}
	if call.Write && r.project != nil && len(r.project.writeHooks) > 0 {
		defer r.project.observeWrite(r, call)()
	}
	result, err := c.handleTracked(r)
	if err != nil {
		return r.route.service.errorReply(err)
	}
	call.Committed = call.Write
	if r.route.method == http.MethodPost {
		call.Resource = cmp.Or(createdID(result), r.id)
	}
	return jsonReply(r.route.status, result)
}

// checkAccess checks the caller's token and permissions, and sets r.cloud and
// r.project.
func (c *Cloud) checkAccess(r *request) error {
	r.cloud = c
	if r.route.service == tokenAPI || r.route.op == "" {
		return nil
	}
	if err := c.authenticate(r.authorization); err != nil {
		return err
	}
	for _, allowed := range c.restrictions {
		if !slices.Contains(*allowed, r.route.op) {
			return newAPIError(http.StatusForbidden, "Forbidden: no permission for %s", r.route.op)
		}
	}
	if r.projectID == "" {
		return nil
	}
	r.project = c.project(r.projectID, r.region)
	switch {
	case !isUUID(r.projectID):
		return errInvalidUUID
	case r.route.service == balancerAPI && !c.servesBalancers(r):
		return newAPIError(http.StatusForbidden, "Service not enabled")
	case r.project == nil:
		return notFound("project")
	}
	return nil
}

// servesBalancers reports whether the load balancer service is enabled for the
// request's project, or the request enables it.
func (c *Cloud) servesBalancers(r *request) bool {
	p := r.project
	creates := r.route.method == http.MethodPost
	return p != nil && (!c.opts.LoadBalancerServiceOnDemand || creates || len(p.balancers.byID)+len(p.credentials.byID) > 0)
}

// Restrict rejects every operation except ops and the token endpoint.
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

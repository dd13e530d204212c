package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// GET /requests/{id} takes the X-Request-Id of one of the project's latest IaaS writes.
//
// Specified: such an ID is "req-" and 32 hex digits.
//
// Relied on: a CREATE, UPDATE or DELETE ends as CREATED, UPDATED or DELETED.
//
// Assumed: it is CREATING, UPDATING or DELETING until its resource has finished. Attaching, detaching and
// power actions are an UPDATE of the server. It is FAILED if it was refused, if another change overtook it,
// or if its server or volume ended in ERROR. A write to a kind for which the API has no type has the type
// PROJECT. The ID of a read, or of a request that a fault kept from the cloud, is 404.

// maxTrackedRequests bounds the writes whose status a project keeps.
const maxTrackedRequests = 4096

var requestIDPattern = regexp.MustCompile(`^req-[0-9a-f]{32}$`)

// requestID returns the X-Request-Id of the cloud's nth request. IaaS has a form
// of its own.
func (s service) requestID(n uint64) string {
	if s == iaasAPI {
		return fmt.Sprintf("req-%032x", n)
	}
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", n)
}

// resourceTypes maps a collection in a path to the type that a request's status
// reports. The API has no type for the other collections.
var resourceTypes = map[string]string{
	"servers": "SERVER", "networks": "NETWORK", "isolated-network": "NETWORK", "nics": "NIC",
	"volumes": "VOLUME", "snapshots": "SNAPSHOT", "backups": "BACKUP",
}

// requestStatus is the status of a request on the wire.
type requestStatus struct {
	ID        string            `json:"requestId"`
	Type      string            `json:"requestType"`
	Action    string            `json:"requestAction"`
	Status    string            `json:"status"`
	Details   string            `json:"details,omitempty"`
	Resources []requestResource `json:"resources"`
}

type requestResource struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`
}

// trackedRequest is an IaaS write whose status can be looked up.
type trackedRequest struct {
	id, resourceID string
	route          *route
	project        *Project
	// progress is shared with the first delete if this one repeats it.
	*progress
}

// progress follows the lifecycle steps that a request has scheduled.
type progress struct {
	pending int
	failure string
}

// handleTracked runs the route's handler. If the request is an IaaS write, the
// steps that it schedules are counted towards its status.
func (c *Cloud) handleTracked(r *request) (any, error) {
	if !r.isWrite() || r.route.service != iaasAPI || r.project == nil {
		return r.route.handle(r)
	}
	p := r.project
	t := &trackedRequest{id: r.requestID, route: r.route, project: p, progress: &progress{}}
	if isUUID(r.id) {
		t.resourceID = strings.Clone(r.id) // r.id would keep the whole path alive
	}
	p.requests = append(p.requests, t)
	if len(p.requests) > maxTrackedRequests {
		p.requests[0] = nil
		p.requests = p.requests[1:]
	}

	defer c.actFor(t)()
	result, err := r.route.handle(r)
	if err != nil {
		// A refusal may quote a long input, which must not be kept.
		t.failure = "The request was refused."
	} else if t.action() == "CREATE" {
		// On an instant cloud the steps have run before the ID was known.
		t.resourceID = createdID(result)
		t.noteFailedResource()
	}
	return result, err
}

// actFor attributes the steps that are scheduled from now on to t.
func (c *Cloud) actFor(t *trackedRequest) (restore func()) {
	previous := c.tracking
	c.tracking = t
	return func() { c.tracking = previous }
}

// trackStep counts a lifecycle step towards the request being served, if there is
// one. step reports whether it ran, or had been cancelled.
func (c *Cloud) trackStep(step func() (ran bool)) func() {
	t := c.tracking
	if t == nil {
		return func() { step() }
	}
	t.pending++
	return func() {
		defer c.actFor(t)()
		t.pending--
		if step() {
			t.noteFailedResource()
		} else {
			t.failure = "Another change overtook the request."
		}
	}
}

// trackDelete makes a repeated delete report the progress of the first one.
func (c *Cloud) trackDelete(r *resource) {
	t := c.tracking
	switch {
	case t == nil:
	case r.deleting && r.deletion != nil:
		t.progress = r.deletion
	default:
		r.deletion = t.progress
	}
}

// noteFailedResource fails the request if its server or volume is in ERROR.
func (t *trackedRequest) noteFailedResource() {
	s := t.project.servers.byID[t.resourceID]
	v := t.project.volumes.byID[t.resourceID]
	if s != nil && s.status == statusError || v != nil && v.status == statusError {
		t.failure = "The resource is in ERROR."
	}
}

func (t *trackedRequest) action() string {
	switch {
	case strings.HasPrefix(t.route.op, "Create"):
		return "CREATE"
	case strings.HasPrefix(t.route.op, "Delete"):
		return "DELETE"
	}
	return "UPDATE"
}

// resourceType returns the type of the request's subject, or "" if it has none.
func (t *trackedRequest) resourceType() string {
	path := t.route.segments
	i := slices.Index(path, "{id}")
	if i >= 0 {
		path = path[:i]
	}
	return resourceTypes[path[len(path)-1]]
}

func (t *trackedRequest) status() string {
	stem := strings.TrimSuffix(t.action(), "E")
	switch {
	case t.failure != "":
		return "FAILED"
	case t.pending > 0:
		return stem + "ING"
	}
	return stem + "ED"
}

func (p *Project) getRequest(id string) (requestStatus, error) {
	if !requestIDPattern.MatchString(id) {
		return requestStatus{}, invalid("invalid request id")
	}
	// A caller asks about a recent request, so the search starts at the newest.
	for _, t := range slices.Backward(p.requests) {
		if t.id == id {
			return viewRequest(t), nil
		}
	}
	return requestStatus{}, notFound("request")
}

func viewRequest(t *trackedRequest) requestStatus {
	v := requestStatus{ID: t.id, Type: "PROJECT", Action: t.action(), Status: t.status(), Details: t.failure, Resources: []requestResource{}}
	kind := t.resourceType()
	if kind != "" {
		v.Type = kind
		if t.resourceID != "" {
			v.Resources = []requestResource{{ID: t.resourceID, Type: kind, Status: v.Status}}
		}
	}
	return v
}

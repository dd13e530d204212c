package sim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// route is one operation. It is matched by hand because [http.ServeMux]
// redirects unclean paths, and would have to be built for every cloud.
type route struct {
	service service
	// op is the operationId of the OpenAPI files.
	op       string
	method   string
	segments []string
	// status is the HTTP status of a successful response.
	status int
	handle handler
}

func newRoute(s service, op, pattern string, status int, h handler) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{service: s, op: op, method: method, segments: strings.Split(path, "/"), status: status, handle: h}
}

func iaas(op, pattern string, status int, h handler) route {
	return newRoute(iaasAPI, op, strings.Replace(pattern, " ", " "+inProject, 1), status, h)
}

func nlb(op, pattern string, h handler) route {
	r := iaas(op, pattern, http.StatusOK, h)
	r.service = balancerAPI
	return r
}

// request is an HTTP request, matched to its route.
type request struct {
	route *route
	// The parameters of the path.
	projectID, region, id, other string

	// requestID is the reply's X-Request-Id.
	requestID string

	query         url.Values
	authorization string
	body          []byte

	// These are set by the time a handler runs; project only if the path has one.
	cloud   *Cloud
	project *Project
}

func newRequest(req *http.Request, body []byte) *request {
	path := req.URL.EscapedPath()
	segments := strings.Split(path, "/")
	method := req.Method
	if method == "" {
		method = http.MethodGet
	}
	r := &request{query: req.URL.Query(), authorization: req.Header.Get("Authorization"), body: body}
	for i := range routes {
		rt := &routes[i]
		if rt.method == method && slices.EqualFunc(rt.segments, segments, segmentMatches) {
			r.route = rt
			r.setPathParams(segments)
			return r
		}
	}
	r.route = unimplemented(method, path)
	return r
}

func segmentMatches(pattern, segment string) bool {
	if strings.HasPrefix(pattern, "{") {
		return segment != ""
	}
	return pattern == segment
}

func (r *request) setPathParams(segments []string) {
	for i, pattern := range r.route.segments {
		value, _ := url.PathUnescape(segments[i]) // EscapedPath is always well escaped
		switch pattern {
		case "{project}":
			r.projectID = value
		case "{region}":
			r.region = value
		case "{id}":
			r.id = value
		case "{other}":
			r.other = value
		}
	}
}

// unimplemented returns a route that responds with 501, since a client would
// take a 404 for proof that a resource does not exist.
func unimplemented(method, path string) *route {
	rt := &route{method: method, handle: func(*request) (any, error) {
		return nil, newAPIError(http.StatusNotImplemented, "the fake does not implement %s %s", method, path)
	}}
	for _, part := range []string{"/load-balancers", "/credentials", "/plans"} {
		if strings.Contains(path, part) {
			rt.service = balancerAPI
		}
	}
	return rt
}

func (rt *route) isWrite() bool { return rt.method != http.MethodGet && rt.service != tokenAPI }

func (r *request) isWrite() bool { return r.route.isWrite() }

// refersTo reports whether the path names the resource, or a create asks for
// that name.
func (r *request) refersTo(resource string) bool {
	if resource == r.id || resource == r.other {
		return true
	}
	var body struct {
		Name string `json:"name"`
		// DisplayName is the name of credentials.
		DisplayName string `json:"displayName"`
	}
	return r.route.method == http.MethodPost && json.Unmarshal(r.body, &body) == nil && cmp.Or(body.Name, body.DisplayName) == resource
}

package conformance

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// requestTimeout limits a request that is not covered by a client's timeout.
const requestTimeout = 30 * time.Second

// A routeRecorder is the transport of the run's main client. It records the
// URLs and the token that the client uses, so that the probes need no
// configuration of their own and cannot end up in another project.
type routeRecorder struct {
	next http.RoundTripper

	mu    sync.Mutex
	route route
	// createdAt is the time of the last create whose result only a list can show to the clean-up: a
	// probe's, or that of a credential. A sweep finds the others in the client's memory.
	createdAt time.Time
}

// A route is how to reach the project.
type route struct {
	// iaas and balancer are the URLs of the project's region in the two APIs.
	iaas, balancer string
	authorization  string
}

func (r *routeRecorder) current() route {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.route
}

func (r *routeRecorder) lastCreate() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.createdAt
}

func (r *routeRecorder) recordCreate() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.createdAt = time.Now()
}

// RoundTrip implements http.RoundTripper.
func (r *routeRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.recordRoute(req)
	return r.send(req)
}

// recordRoute takes the route from the requests of Client.GetQuotas, which
// calls both APIs.
func (r *routeRecorder) recordRoute(req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if base, ok := strings.CutSuffix(req.URL.String(), "/quotas"); ok {
		r.route.iaas = base
		r.route.authorization = req.Header.Get("Authorization")
	} else if base, ok := strings.CutSuffix(req.URL.String(), "/quota"); ok {
		r.route.balancer = base
	}
}

// send lets a create finish even if the run is stopped meanwhile. Otherwise the
// clean-up could not know whether there is something to wait for.
func (r *routeRecorder) send(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost {
		return r.next.RoundTrip(req)
	}
	if req.UserAgent() == probeAgent || strings.HasSuffix(req.URL.Path, credentialsPath) {
		defer r.recordCreate()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), requestTimeout)
	defer cancel()
	resp, err := r.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	body, err := readReply(resp)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// maxReplyBytes is far above any reply about a run's own resources.
const maxReplyBytes = 16 << 20

func readReply(resp *http.Response) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	return body, errors.Join(err, resp.Body.Close())
}

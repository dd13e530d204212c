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

// requestTimeout limits a request that no client limits.
const requestTimeout = 30 * time.Second

// A wire is the transport of the run's main client. It shows the probes where
// the client's requests go and with which token, so that they need no
// configuration of their own and cannot end up in another project.
type wire struct {
	next http.RoundTripper

	mu    sync.Mutex
	route route
}

// A route is how to reach the project.
type route struct {
	// iaas and balancer are the URLs of the project's region in the two APIs.
	iaas, balancer string
	authorization  string
}

func (w *wire) current() route {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.route
}

// RoundTrip implements http.RoundTripper.
func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	w.learn(req)
	return w.send(req)
}

// learn relies on Client.GetQuotas, which calls both APIs.
func (w *wire) learn(req *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if base, ok := strings.CutSuffix(req.URL.String(), "/quotas"); ok {
		w.route.iaas, w.route.authorization = base, req.Header.Get("Authorization")
	} else if base, ok := strings.CutSuffix(req.URL.String(), "/quota"); ok {
		w.route.balancer = base
	}
}

// send lets a create finish even if the run is stopped meanwhile. Otherwise the
// clean-up could not know whether there is something to wait for.
func (w *wire) send(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost {
		return w.next.RoundTrip(req)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), requestTimeout)
	defer cancel()
	resp, err := w.next.RoundTrip(req.WithContext(ctx))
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

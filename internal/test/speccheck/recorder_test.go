package speccheck

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/stackit-machinery/machinery/fake"
)

// A recorder records the IaaS and load balancer exchanges of the fakes that are
// passed to tap.
type recorder struct {
	mu        sync.Mutex
	exchanges []exchange
	// faulted holds the replies that came from an injected fault, not from the model.
	faulted map[replyKey]bool
}

type replyKey struct {
	method, path string
	status       int
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newRecorder() *recorder { return &recorder{faulted: map[replyKey]bool{}} }

func (r *recorder) tap(cloud *fake.Cloud) http.RoundTripper {
	cloud.AfterCall(func(call fake.Call) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if call.Faulted {
			r.faulted[replyKey{call.Method, call.Path, call.Status}] = true
		}
	})
	return transportFunc(func(req *http.Request) (resp *http.Response, err error) {
		x := exchange{request: req.Clone(req.Context())}
		if x.requestBody, err = drain(&x.request.Body); err != nil {
			return nil, err
		}
		if resp, err = cloud.RoundTrip(x.request); err == nil {
			x.status, x.replyType = resp.StatusCode, resp.Header.Get("Content-Type")
			x.replyBody, err = drain(&resp.Body)
		}
		r.add(x)
		if err != nil {
			return nil, err
		}
		return resp, nil
	})
}

func (r *recorder) add(x exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.faulted[replyKey{x.request.Method, x.request.URL.RequestURI(), x.status}] {
		x.status = 0
	}
	if x.request.URL.Path != "/token" { // No OpenAPI file describes it.
		r.exchanges = append(r.exchanges, x)
	}
}

// drain reads a body, and leaves a copy in its place.
func drain(body *io.ReadCloser) ([]byte, error) {
	if *body == nil {
		return nil, nil
	}
	data, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

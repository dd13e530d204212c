// Package transport carries requests to the STACKIT APIs. Each passes a chain
// of handlers:
//
//	retry         repeats it after a transient failure
//	admit         holds it for the shared back-off, the rate limit and a free slot
//	authenticate  adds the access token
//	observe       reports the attempt
//	send          exchanges it, and tells the API's own answer from anything else
package transport

import (
	"context"
	"net/http"
	"time"

	"github.com/stackit-machinery/machinery/internal/auth"
)

// A Service is one of the APIs. Each has its own error format and back-off.
type Service string

// The services.
const (
	IaaS         Service = "iaas"
	LoadBalancer Service = "loadbalancer"
	Token        Service = "token"
)

// A Request is one API call.
type Request struct {
	Service Service
	// Name is the call's operation ID in the API's OpenAPI file.
	Name        string
	Method, URL string
	Body        []byte
	// Absent holds the "not found" sentinels of the resources that the URL
	// names, the subject first. A 404 proves the absence of no others.
	Absent []error
	// Once marks a request whose body must not be sent twice: a create, or the
	// write of a read-modify-write. Its caller starts over under [Pipeline.Retry].
	Once bool
	// TooLargeIsQuota marks a create for which the API answers 413 to a quota,
	// perhaps with no word of one.
	TooLargeIsQuota bool
	// Secrets are kept out of the error, should the API repeat them.
	Secrets []string
	// Decode reads a successful reply. If it fails, the reply is not the API's own.
	// Without it, the reply must be a 202 or a 204 with no content.
	Decode func(body []byte) error

	token string
}

// Options configure a Pipeline.
type Options struct {
	Transport http.RoundTripper
	UserAgent string
	// Flow is nil for no authentication.
	Flow           auth.Flow
	RequestTimeout time.Duration
	// RetryTimeout is the time after which no further attempt starts.
	RetryTimeout time.Duration
	MaxInFlight  int
	// RequestsPerSecond is zero for no limit.
	RequestsPerSecond float64
	// OnAttempt, if set, is called after each HTTP exchange.
	OnAttempt func(context.Context, Attempt)
}

// A Pipeline is the chain of handlers, with the state that its callers share.
type Pipeline struct {
	retryTimeout time.Duration
	attempt      handler
}

// A handler makes one attempt at a request.
type handler func(context.Context, Request) (reply, error)

// A reply is what is known of a response, successful or not.
type reply struct {
	status    int
	requestID string
	traceID   string
	received  int64
}

// New builds a Pipeline. It sends nothing.
func New(o Options) *Pipeline {
	h := observe(o.OnAttempt, sender{o.Transport, o.UserAgent, o.RequestTimeout}.send)
	if o.Flow != nil {
		h = authenticate(&tokenSource{flow: o.Flow, send: h}, h)
	}
	return &Pipeline{retryTimeout: o.RetryTimeout, attempt: newAdmission(o).admit(h)}
}

// Do sends req. A failure is or wraps an [*Error] or a context's error.
func (p *Pipeline) Do(ctx context.Context, req Request) error {
	attempt := func(ctx context.Context) error {
		_, err := p.attempt(ctx, req)
		return err
	}
	if req.Once {
		return attempt(ctx)
	}
	return p.Retry(ctx, attempt)
}

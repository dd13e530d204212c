package transport

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/wire/auth"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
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
	// Service is the API that is called.
	Service Service
	// Name is the call's operation ID in the API's OpenAPI file.
	Name string
	// Method is the HTTP method.
	Method string
	// URL is complete, with its query.
	URL string
	// Body is JSON, or a form for the token endpoint.
	Body []byte
	// Subjects are the kinds of the resources that the URL names, the last one first.
	// A 404 proves the absence of no other kind.
	Subjects []*kind.Kind
	// SubjectID is the ID of the first of the Subjects.
	SubjectID string
	// TooLargeIsQuota marks a create for which the API answers 413 when a quota is
	// used up, perhaps without saying so.
	TooLargeIsQuota bool
	// Secrets are removed from the error, should the API repeat them.
	Secrets []string
	// SecretFields are the fields of Body whose values a description of it leaves out.
	// A nested field is written as "a.b".
	SecretFields []string
	// Trim, if set, shortens a successful reply while it arrives.
	Trim Trimmer
	// Decode reads a successful reply. If it fails, the reply is not the API's own.
	// Without it, the reply must be a 202 or a 204 with no content.
	Decode func(body []byte) error

	token string
}

// Options configure a Pipeline.
type Options struct {
	// Transport exchanges each request, token requests too.
	Transport http.RoundTripper
	// UserAgent is sent with each request.
	UserAgent string
	// Flow obtains access tokens. It is nil for no authentication.
	Flow auth.Flow
	// RequestTimeout limits one HTTP exchange.
	RequestTimeout time.Duration
	// RetryTimeout is the time after which no further attempt starts.
	RetryTimeout time.Duration
	// MaxInFlight limits the concurrent requests.
	MaxInFlight int
	// RequestsPerSecond spaces requests evenly. It is zero for no limit.
	RequestsPerSecond float64
	// ReadOnly refuses every request but a GET, and those for tokens.
	ReadOnly bool
	// Speed shortens the back-off, and the pauses of the breakers and the pacers. RetryTimeout
	// must already follow it.
	Speed speed.Factor
	// Gate is shared with other Pipelines. If it is nil, the Pipeline has its own.
	Gate *Gate
	// Project and Key say whose requests these are. The Gate keeps apart the trouble of
	// different projects, and of different service account keys.
	Project string
	Key     []byte
	// OnAttempt, if set, is called after each HTTP exchange.
	OnAttempt func(context.Context, Attempt)
}

// A Pipeline is the chain of handlers, with the state that its callers share.
type Pipeline struct {
	retryTimeout time.Duration
	speed        speed.Factor
	attempt      handler
	throttle     *throttle
}

// A handler makes one attempt at a request, as part of a retry loop.
type handler func(context.Context, *retryState, Request) (reply, error)

// A reply is what is known of a response, successful or not.
type reply struct {
	status             int
	requestID, traceID string
	received           int64
}

// New builds a Pipeline. It sends nothing.
func New(o Options) *Pipeline {
	h := observe(o.OnAttempt, sender{o.Transport, o.UserAgent, o.RequestTimeout, semaphore.NewWeighted(1), semaphore.NewWeighted(1)})
	if o.Flow != nil {
		h = authenticate(&tokenSource{flow: o.Flow, send: h}, h)
	}
	t := newThrottle(o)
	h = refuseStrayPaths(t.wrap(h))
	if o.ReadOnly {
		h = refuseWrites(h)
	}
	return &Pipeline{o.RetryTimeout, o.Speed, h, t}
}

// IsCongested reports whether a request would now have to wait for the rate limit.
func (p *Pipeline) IsCongested() bool {
	return p.throttle.learned.IsBusy() || p.throttle.configured.IsBusy()
}

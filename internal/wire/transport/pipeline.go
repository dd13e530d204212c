package transport

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/jitter"
	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/wire/auth"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A Service is one of the APIs. Each has its own error format and back-off.
type Service string

// The services.
const (
	IaaS         Service = "iaas"
	LoadBalancer Service = "loadbalancer"
	Token        Service = "token"
)

func serviceOf(k *kind.Kind) Service {
	if k.InBalancerAPI {
		return LoadBalancer
	}
	return IaaS
}

// A Request is one API call.
type Request struct {
	Service Service
	// Name is the call's operation ID in the API's OpenAPI file.
	Name   string
	Method string
	// URL is complete, with its query.
	URL string
	// Body is JSON, or a form for the token endpoint.
	Body []byte
	// Subjects are the kinds of the resources that the URL names, the last one first.
	// A 404 proves the absence of no other kind.
	Subjects []*kind.Kind
	// SubjectIDs are the IDs of the Subjects, in the same order.
	SubjectIDs []string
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
	// raw is set if the library's user has written the request.
	raw *Raw
	// isOnlyForToken marks a request that is never sent: see [Pipeline.AwaitToken].
	isOnlyForToken bool
}

// route tells a request from those for other resources or operations.
func (r Request) route() string { return r.Method + " " + r.URL }

// operationKey is the same for the requests of one operation of the API, whichever resources they name.
func (r Request) operationKey() string {
	if r.raw == nil {
		return r.Name
	}
	return r.Name + " " + r.raw.pathPattern()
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
	// MaxInFlight limits the Gate's concurrent requests.
	MaxInFlight int
	// RequestsPerSecond spaces the Gate's requests evenly. It is zero for no limit.
	RequestsPerSecond float64
	// ReadOnly refuses every request but a GET, and those for tokens.
	ReadOnly bool
	// Speed shortens the back-off, and the pauses of the breakers and the pacer. RetryTimeout
	// must already follow it.
	Speed speed.Factor
	// Jitter spreads the same pauses. It may be nil.
	Jitter *jitter.Source
	// Gate is shared with other Pipelines. If it is nil, the Pipeline has its own.
	Gate *Gate
	// Project and Key say whose requests these are. The Gate keeps apart the trouble of
	// different projects, and of different service account keys. Pipelines with the same Key
	// share their access token.
	Project string
	Key     []byte
	// OnAttempt, if set, is called after each HTTP exchange.
	OnAttempt func(context.Context, Attempt)
}

// A Pipeline sends the requests of one tenant. It is safe for concurrent use.
type Pipeline struct {
	options Options
	gate    *Gate
	tenant  *tenant
}

// New builds a Pipeline. It sends nothing.
func New(o Options) *Pipeline {
	gate := cmp.Or(o.Gate, &Gate{})
	tenant := gate.join(o)
	o.Key = nil
	return &Pipeline{options: o, gate: gate, tenant: tenant}
}

// IsCongested reports whether a request would now have to wait for the rate limit.
func (p *Pipeline) IsCongested() bool { return p.gate.pacer.IsBusy() || p.pause(IaaS).Left > 0 }

// attempt sends a request at most once.
func (p *Pipeline) attempt(ctx context.Context, loop *retryLoop, req Request) error {
	if p.options.ReadOnly && req.Method != http.MethodGet {
		return withheld(sentinel.ErrReadOnly, "it would send "+describeWrite(req))
	}
	if hasStrayPath(req.URL) {
		return withheld(sentinel.ErrUnavailable, "an earlier reply gave an ID that cannot be a part of a URL")
	}
	loop.service = req.Service
	return p.untilAdmitted(ctx, loop, func(wasHeld bool) error {
		if p.isNeedless(req) {
			return nil
		}
		if wasHeld {
			TallyOf(ctx).addHold()
		}
		t, err := p.admit(ctx, loop, req, wasHeld)
		if err != nil {
			return err
		}
		defer p.gate.slots.release(t.slot)
		defer p.allowForSpeed(loop, time.Now())
		if t.slot.isWrite {
			defer TallyOf(ctx).beginWrite()()
		}
		r, err := p.sendWithToken(ctx, loop, req, t)
		p.record(ctx, req, t, r, err)
		if req.Method == http.MethodDelete && MayHaveApplied(err) {
			TallyOf(ctx).addLostDelete()
		}
		return err
	})
}

// allowForSpeed is called after an exchange. Under Speed, RetryTimeout shrinks and the exchange
// does not, so this extends the deadline by the difference.
func (p *Pipeline) allowForSpeed(loop *retryLoop, start time.Time) {
	took := time.Since(start)
	loop.extend(took - p.options.Speed.Real(took))
}

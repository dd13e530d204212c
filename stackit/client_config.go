package stackit

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/stackit-machinery/machinery/internal/base/jitter"
	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/base/trim"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/auth"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Config describes a [Client]. It needs a project, a region and one way to
// authenticate; every other field has a default. White space and a byte order mark
// around its values are ignored. Printing or logging it shows no key.
type Config struct {
	// ProjectID is the project's UUID.
	ProjectID string
	// Region is a name such as "eu01".
	Region string

	// ServiceAccountKey is the content of the key's JSON file. It is required unless
	// DefaultCredentials or NoAuth is set, so that an empty Secret does not gain the
	// access of the process.
	ServiceAccountKey []byte `json:"-"`
	// PrivateKey is the RSA key, in PEM form, for a ServiceAccountKey that does not
	// contain its own.
	PrivateKey []byte `json:"-"`
	// DefaultCredentials uses the STACKIT SDK's default chain when there is no
	// ServiceAccountKey: workload identity, then a key, then a static token, each from
	// the environment or the credentials file.
	DefaultCredentials bool
	// NoAuth sends no credentials, even if some are given.
	NoAuth bool

	// Endpoints replace STACKIT's own URLs.
	Endpoints Endpoints
	// Transport carries every request, token requests too, and is never modified. The
	// default is one connection pool for all Clients. A connection that has gone silent is
	// replaced in any transport that ends in net/http.
	Transport http.RoundTripper `json:"-"`
	// UserAgent, such as "my-provider/1.2", is sent before the library's own.
	UserAgent string

	// PollInterval is the time between two polls of a wait. A 404 for a resource that the
	// Client has just created, or seen being created, is checked again for three times as long. The default is 5 s.
	PollInterval time.Duration
	// RequestTimeout limits one HTTP request. The default is 30 s.
	RequestTimeout time.Duration
	// RetryTimeout is how long a request may be retried, or wait for the back-off. The time
	// that its caller has waited for a lock counts too. The default is 1 min.
	RetryTimeout time.Duration
	// WaitTimeout limits a wait, a teardown or a sweep. The default is 50 min.
	WaitTimeout time.Duration
	// CreateMemory is how long the Client remembers a create request. Set it above the
	// longest time that a new resource can be missing from lists, or Ensure may create a
	// duplicate. It is also how long a create that never arrived blocks the next one for
	// the same identity. The default is 2 min.
	CreateMemory time.Duration

	// MaxInFlight limits the number of concurrent requests, of all the Clients of a
	// [ClientCache] together. The default is 32, of which a few are kept for other projects and
	// for the other API, in case requests hang. A lower limit keeps room only for other projects.
	// A limit of 1 or 2 keeps none, as that would leave a project no concurrent requests.
	MaxInFlight int
	// RequestsPerSecond spaces requests evenly, at this rate at most, for all the Clients of a
	// [ClientCache] together. It is not needed to stay within STACKIT's rate limit, which the
	// Client learns from the first 429 on.
	RequestsPerSecond float64

	// ReadOnly refuses every write with [ErrReadOnly], before it is sent. A call that finds
	// all as it should be still succeeds, so new code can run beside the old and show that it
	// would change nothing. A call stops at its first write.
	ReadOnly bool

	// VersionedTargets makes every change of a pool, [Client.SetTargets] too, a versioned update of
	// the whole load balancer, and never falls back on replacing the pool alone. A balancer that
	// [Client.UpdateLoadBalancer] cannot write back is then [errors.ErrUnsupported].
	VersionedTargets bool

	// Logger logs operations and requests at Debug, and their failures at Warn. The
	// default is no logging.
	Logger *slog.Logger `json:"-"`
	// Observer has optional hooks for metrics and traces.
	Observer Observer `json:"-"`

	// speed is set only by the fake.
	speed speed.Factor
	// jitter is set only by package faketest.
	jitter *jitter.Source
}

func init() {
	speed.SetOnConfig = func(config any, f speed.Factor) { config.(*Config).speed = f }
	jitter.SetOnConfig = func(config any, s *jitter.Source) { config.(*Config).jitter = s }
}

// Endpoints are the URLs that a [Client] calls. An empty field means STACKIT's own.
type Endpoints struct {
	// IaaS is the base URL of the IaaS API, without "/v2".
	IaaS string
	// LoadBalancer is the base URL of the load balancer API, without "/v2".
	LoadBalancer string
	// Token is the whole URL at which a service account key is exchanged for a token.
	// The default is the one that the key names, which must be an HTTPS URL under
	// stackit.cloud, or have the origin of IaaS or LoadBalancer. Workload identity does not
	// use it: its endpoint is in STACKIT_IDP_TOKEN_ENDPOINT, or else is STACKIT's own.
	Token string
}

// Format implements [fmt.Formatter], leaving out the keys, the transport and the logger.
func (c Config) Format(f fmt.State, verb rune) {
	type config Config // without this method
	c.ServiceAccountKey = nil
	c.PrivateKey = nil
	c.Transport = nil
	c.Logger = nil
	fmt.Fprintf(f, fmt.FormatString(f, verb), config(c))
}

const (
	defaultIaaSEndpoint         = "https://iaas.api.stackit.cloud"
	defaultLoadBalancerEndpoint = "https://load-balancer.api.stackit.cloud"
	defaultMaxInFlight          = 32
	// defaultWaitTimeout exceeds the 45 minutes that Gardener allows a server.
	defaultWaitTimeout = 50 * time.Minute
)

// resolve returns the Config cleaned and with its defaults, and its way to
// authenticate. The errors quote no value, because a key may be in the wrong field.
func (c Config) resolve() (Config, auth.Flow, error) {
	var in check.Input
	c.ProjectID = in.ProjectID("ProjectID", c.ProjectID)
	c.Region = in.Region("Region", c.Region)
	c.Endpoints = Endpoints{
		IaaS:         cmp.Or(checkBaseURL(&in, "Endpoints.IaaS", c.Endpoints.IaaS), defaultIaaSEndpoint),
		LoadBalancer: cmp.Or(checkBaseURL(&in, "Endpoints.LoadBalancer", c.Endpoints.LoadBalancer), defaultLoadBalancerEndpoint),
		Token:        checkURL(&in, "Endpoints.Token", c.Endpoints.Token),
	}
	c.UserAgent = trim.Text(c.UserAgent)
	if strings.ContainsFunc(c.UserAgent, unicode.IsControl) {
		in.Fail("UserAgent", "has a control character")
	}
	c.PollInterval = check.OrDefault(&in, "PollInterval", c.PollInterval, 5*time.Second)
	c.RequestTimeout = check.OrDefault(&in, "RequestTimeout", c.RequestTimeout, 30*time.Second)
	c.RetryTimeout = c.speed.Real(check.OrDefault(&in, "RetryTimeout", c.RetryTimeout, time.Minute))
	c.WaitTimeout = check.OrDefault(&in, "WaitTimeout", c.WaitTimeout, defaultWaitTimeout)
	c.CreateMemory = check.OrDefault(&in, "CreateMemory", c.CreateMemory, 2*time.Minute)
	c.MaxInFlight = check.OrDefault(&in, "MaxInFlight", c.MaxInFlight, defaultMaxInFlight)
	if c.RequestsPerSecond < 0 || math.IsNaN(c.RequestsPerSecond) {
		in.Fail("RequestsPerSecond", "must be zero or a positive number")
	}
	if c.Transport == nil {
		c.Transport = transport.Default()
	}
	flow := c.flow(&in)
	return c, flow, in.Err()
}

func (c Config) flow(in *check.Input) (flow auth.Flow) {
	endpoints := auth.Endpoints{Token: c.Endpoints.Token, APIs: []string{c.Endpoints.IaaS, c.Endpoints.LoadBalancer}}
	var err error
	switch {
	case c.NoAuth:
	case len(c.ServiceAccountKey) > 0:
		flow, err = auth.Key(c.ServiceAccountKey, c.PrivateKey, endpoints)
		if err != nil {
			in.Fail("ServiceAccountKey", "%v", err)
		}
	case c.DefaultCredentials:
		flow, err = auth.Default(endpoints)
		if err != nil {
			in.Fail("DefaultCredentials", "%v", err)
		}
	default:
		in.Fail("ServiceAccountKey", "is required, unless DefaultCredentials or NoAuth is set")
	}
	return flow
}

func checkURL(in *check.Input, field, text string) string {
	text = trim.Text(text)
	if text == "" {
		return ""
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		in.Fail(field, "is not an http or https URL")
	} else if u.User != nil {
		in.Fail(field, "must not hold a user name or password")
	}
	return text
}

func checkBaseURL(in *check.Input, field, text string) string {
	text = strings.TrimRight(checkURL(in, field, text), "/")
	if strings.ContainsAny(text, "?#{}") {
		in.Fail(field, "must not have a query, a fragment or a placeholder")
	} else if strings.HasSuffix(text, "/v2") {
		in.Fail(field, `must be the base URL, without "/v2"`)
	}
	return text
}

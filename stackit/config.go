package stackit

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/stackit-machinery/machinery/internal/auth"
	"github.com/stackit-machinery/machinery/internal/pasted"
)

// A Config describes a [Client]. It needs a project, a region and one way to
// authenticate; every other field has a default. White space and a byte order
// mark around its values are ignored. Printing or logging it shows no key.
type Config struct {
	// ProjectID is a UUID. Region is a name such as "eu01".
	ProjectID, Region string

	// ServiceAccountKey is the key's JSON file. It is required unless
	// DefaultCredentials or NoAuth is set, so that an empty Secret does not gain
	// the access of the process.
	ServiceAccountKey []byte `json:"-"`
	// PrivateKey is the RSA key, in PEM form, for a ServiceAccountKey that does
	// not hold its own.
	PrivateKey []byte `json:"-"`
	// DefaultCredentials uses the STACKIT SDK's default chain when there is no
	// ServiceAccountKey: workload identity, then a key, then a static token, each
	// from the environment or the credentials file.
	DefaultCredentials bool
	// NoAuth sends no credentials, even if some are given.
	NoAuth bool

	Endpoints Endpoints
	// Transport carries every request, token requests too, and is never
	// modified. The default is one connection pool for all Clients.
	Transport http.RoundTripper `json:"-"`
	// UserAgent, such as "my-provider/1.2", goes before the library's own.
	UserAgent string

	// PollInterval is the pause between two looks of a wait. The default is 5 s.
	PollInterval time.Duration
	// RequestTimeout limits one HTTP request. The default is 30 s.
	RequestTimeout time.Duration
	// RetryTimeout is the time after which a request is not tried again, nor
	// held for the back-off. The default is 1 min.
	RetryTimeout time.Duration
	// WaitTimeout limits a wait, a teardown or a sweep. The default is 50 min.
	WaitTimeout time.Duration
	// CreateMemory is how long a create is remembered, and so the longest lag of
	// a list that cannot cause a duplicate. It is also how long a create that
	// never arrived blocks the next. The default is 2 min.
	CreateMemory time.Duration

	// MaxInFlight bounds the concurrent requests. The default is 32.
	MaxInFlight int
	// RequestsPerSecond spaces requests evenly. The default is no limit.
	RequestsPerSecond float64

	// Logger receives operations and requests at Debug, and their failures at
	// Warn. The default is silence.
	Logger   *slog.Logger `json:"-"`
	Observer Observer     `json:"-"`
}

// Endpoints replace STACKIT's own URLs.
type Endpoints struct {
	// IaaS and LoadBalancer are base URLs, without "/v2".
	IaaS, LoadBalancer string
	// Token is the whole URL at which a service account key is exchanged for a
	// token. The default is the one that the key names. Workload identity does not
	// use it: its endpoint is in STACKIT_IDP_TOKEN_ENDPOINT, or else STACKIT's own.
	Token string
}

// Format implements [fmt.Formatter], leaving out the keys, the transport and the logger.
func (c Config) Format(f fmt.State, verb rune) {
	type config Config // without this method
	c.ServiceAccountKey, c.PrivateKey, c.Transport, c.Logger = nil, nil, nil, nil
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
// authenticate. The errors quote no value, as a key may be in the wrong field.
func (c Config) resolve() (Config, auth.Flow, error) {
	var k check
	c.ProjectID = k.projectID("ProjectID", c.ProjectID)
	c.Region = k.region("Region", c.Region)
	c.Endpoints = Endpoints{
		IaaS:         cmp.Or(k.baseURL("Endpoints.IaaS", c.Endpoints.IaaS), defaultIaaSEndpoint),
		LoadBalancer: cmp.Or(k.baseURL("Endpoints.LoadBalancer", c.Endpoints.LoadBalancer), defaultLoadBalancerEndpoint),
		Token:        k.url("Endpoints.Token", c.Endpoints.Token),
	}
	if c.UserAgent = pasted.Clean(c.UserAgent); strings.ContainsFunc(c.UserAgent, unicode.IsControl) {
		k.add("UserAgent", "has a control character")
	}
	c.PollInterval = orDefault(&k, "PollInterval", c.PollInterval, 5*time.Second)
	c.RequestTimeout = orDefault(&k, "RequestTimeout", c.RequestTimeout, 30*time.Second)
	c.RetryTimeout = orDefault(&k, "RetryTimeout", c.RetryTimeout, time.Minute)
	c.WaitTimeout = orDefault(&k, "WaitTimeout", c.WaitTimeout, defaultWaitTimeout)
	c.CreateMemory = orDefault(&k, "CreateMemory", c.CreateMemory, 2*time.Minute)
	c.MaxInFlight = orDefault(&k, "MaxInFlight", c.MaxInFlight, defaultMaxInFlight)
	if c.RequestsPerSecond < 0 || math.IsNaN(c.RequestsPerSecond) {
		k.add("RequestsPerSecond", "must be zero or a positive number")
	}
	flow := c.flow(&k)
	return c, flow, k.err()
}

func (c Config) flow(k *check) (flow auth.Flow) {
	var err error
	switch {
	case c.NoAuth:
	case len(c.ServiceAccountKey) > 0:
		if flow, err = auth.Key(c.ServiceAccountKey, c.PrivateKey, c.Endpoints.Token); err != nil {
			k.add("ServiceAccountKey", "%v", err)
		}
	case c.DefaultCredentials:
		if flow, err = auth.Default(c.Endpoints.Token); err != nil {
			k.add("DefaultCredentials", "%v", err)
		}
	default:
		k.add("ServiceAccountKey", "is required, unless DefaultCredentials or NoAuth is set")
	}
	return flow
}

func (k *check) projectID(field, id string) string {
	if id = cleanID(id); id == "" {
		k.add(field, "is required")
	} else if !isUUID(id) {
		k.add(field, "is not a UUID")
	}
	return id
}

var (
	// regionName is wide, because the API has no rule for a region's name. It only
	// keeps the name fit for a URL.
	regionName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
	// usualRegionName and usualZoneName match eu01, and eu01-1 or eu01-m. They serve
	// to notice one given for the other.
	usualRegionName = regexp.MustCompile(`^[a-z]{2,4}[0-9]{2}$`)
	usualZoneName   = regexp.MustCompile(`^([a-z]+[0-9]+)-(?:[0-9]+|m)$`)
)

// cleanRegion also translates the name that eu01 had under OpenStack.
func cleanRegion(region string) string {
	if region = strings.ToLower(pasted.Clean(region)); region == "regionone" {
		return "eu01"
	}
	return region
}

func (k *check) region(field, region string) string {
	region = cleanRegion(region)
	if zone := usualZoneName.FindStringSubmatch(region); zone != nil {
		k.add(field, "%q is an availability zone; its region is %q", region, zone[1])
	} else if region == "" {
		k.add(field, "is required")
	} else if !regionName.MatchString(region) {
		k.add(field, `is not a region name such as "eu01"`)
	}
	return region
}

func (k *check) url(field, text string) string {
	if text = pasted.Clean(text); text == "" {
		return ""
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		k.add(field, "is not an http or https URL")
	} else if u.User != nil {
		k.add(field, "must not hold a user name or password")
	}
	return text
}

func (k *check) baseURL(field, text string) string {
	text = strings.TrimRight(k.url(field, text), "/")
	if strings.ContainsAny(text, "?#{}") {
		k.add(field, "must not have a query, a fragment or a placeholder")
	} else if strings.HasSuffix(text, "/v2") {
		k.add(field, `must be the base URL, without "/v2"`)
	}
	return text
}

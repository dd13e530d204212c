package stackit

import (
	"context"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/keylock"
	"github.com/stackit-machinery/machinery/internal/nlb"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A Client acts in one project and region. Make one with [New]. It is safe for
// concurrent use, runs nothing while idle and needs no closing.
//
// Keep one for the life of the process, or use a [ClientCache]: the guarantees
// against duplicates rest on what it remembers, and its callers share requests.
type Client struct {
	scope    scope
	pipeline *transport.Pipeline
	iaas     *iaas.Client
	nlb      *nlb.Client

	pollInterval, waitTimeout, createMemory time.Duration
	observers                               observers

	ledger  *ledger
	lookups *lookups
	poller  *poller
	pools   *poolEditor
}

// A scope is a project in a region.
type scope struct{ projectID, region string }

// A ledger is what must outlive a credential: the Clients of one ClientCache
// share it. It holds no cloud state that is handed to a caller unchecked.
type ledger struct {
	locks     keylock.Map[subject]
	creates   createMemory
	teardowns teardownMemory
}

// A subject names something in the ledger.
type subject struct {
	scope
	kind ResourceKind
	key  string
}

// New returns a Client. It sends nothing, so a credential that is well formed
// but wrong shows on the first call. A bad Config is [ErrInvalid].
func New(config Config) (*Client, error) {
	return newClient(config, &ledger{})
}

func newClient(config Config, shared *ledger) (*Client, error) {
	config, flow, err := config.resolve()
	if err != nil {
		return nil, newError("New", "", err)
	}
	c := &Client{
		scope:        scope{config.ProjectID, config.Region},
		pollInterval: config.PollInterval,
		waitTimeout:  config.WaitTimeout,
		createMemory: config.CreateMemory,
		observers:    observers{config.Observer, logTo(config.Logger)},
		ledger:       shared,
	}
	if config.Transport == nil {
		config.Transport = defaultTransport()
	}
	c.pipeline = transport.New(transport.Options{
		Transport:         config.Transport,
		UserAgent:         strings.TrimSpace(config.UserAgent + " " + userAgent()),
		Flow:              flow,
		RequestTimeout:    config.RequestTimeout,
		RetryTimeout:      config.RetryTimeout,
		MaxInFlight:       config.MaxInFlight,
		RequestsPerSecond: config.RequestsPerSecond,
		OnAttempt:         c.observers.attemptEnded,
	})
	c.iaas = iaas.New(c.pipeline, config.Endpoints.IaaS, config.ProjectID, config.Region)
	c.nlb = nlb.New(c.pipeline, config.Endpoints.LoadBalancer, config.ProjectID, config.Region, c.iaas.ConfirmProject)
	c.lookups, c.poller, c.pools = newLookups(c), newPoller(c), newPoolEditor(c)
	return c, nil
}

// ProjectID returns the Client's project, in lower case.
func (c *Client) ProjectID() string { return c.scope.projectID }

// Region returns the Client's region.
func (c *Client) Region() string { return c.scope.region }

// lock takes the lock of one resource, by ID or by identity.
func (c *Client) lock(ctx context.Context, kind ResourceKind, key string) (unlock func(), err error) {
	return c.ledger.locks.Lock(ctx, subject{c.scope, kind, key})
}

// rewrite runs a read-modify-write under the resource's lock, and starts it
// over when its write fails for a passing reason.
func (c *Client) rewrite(ctx context.Context, kind ResourceKind, key string, try func(context.Context) error) error {
	unlock, err := c.lock(ctx, kind, key)
	if err != nil {
		return err
	}
	defer unlock()
	return c.pipeline.Retry(ctx, try)
}

// defaultTransport is net/http's, but for the two idle connections that it
// keeps for a host, which would make most concurrent requests connect anew.
var defaultTransport = sync.OnceValue(func() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	pooled := standard.Clone()
	pooled.MaxIdleConnsPerHost = pooled.MaxIdleConns
	return pooled
})

var userAgent = sync.OnceValue(func() string {
	version := "devel"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "github.com/stackit-machinery/machinery" {
				version = module.Version
			}
		}
	}
	return "stackit-machinery/" + version
})

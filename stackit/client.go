package stackit

import (
	"runtime/debug"
	"strings"
	"sync"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Client acts in one project and region. Make one with [New]. It is safe for
// concurrent use, and needs no closing: while idle it runs no goroutine, except to finish
// fetching a token.
//
// Keep one for the life of the process, or use a [ClientCache]. It remembers its recent
// creates and the rate limit, and its concurrent callers share requests.
type Client struct {
	projectID, region string
	observers         observers

	*backend
}

// sharedState is what must outlive a credential: the Clients of a ClientCache share it.
type sharedState struct {
	gate        transport.Gate
	memory      engine.Memory
	pools       pools.Memory
	teardowns   ledger.Records[ledger.Key, *teardownRecord]
	bootVolumes bootVolumeLog
	// bootDisks are by server.
	bootDisks  ledger.Records[ledger.Ref, bootDisk]
	groupNames ledger.Records[ledger.Ref, groupName]
	// powerRequests are by server.
	powerRequests ledger.Records[ledger.Ref, powerRequest]
}

// New returns a Client. It sends no request, so a credential that is well formed but
// wrong is noticed on the first call. A bad Config is [ErrInvalid].
func New(config Config) (*Client, error) {
	return newClient(config, &sharedState{})
}

func newClient(config Config, shared *sharedState) (*Client, error) {
	config, flow, err := config.resolve()
	if err != nil {
		return nil, newError("New", "", err)
	}
	observers := observers{config.Observer, logTo(config.Logger)}
	pipeline := transport.New(transport.Options{
		Transport:         config.Transport,
		UserAgent:         strings.TrimSpace(config.UserAgent + " " + userAgent()),
		Flow:              flow,
		RequestTimeout:    config.RequestTimeout,
		RetryTimeout:      config.RetryTimeout,
		ReadOnly:          config.ReadOnly,
		MaxInFlight:       config.MaxInFlight,
		RequestsPerSecond: config.RequestsPerSecond,
		Speed:             config.speed,
		Jitter:            config.jitter,
		Gate:              &shared.gate,
		Project:           config.ProjectID + "/" + config.Region,
		Key:               config.ServiceAccountKey,
		OnAttempt:         observers.attemptEnded,
	})
	return &Client{
		projectID: config.ProjectID,
		region:    config.Region,
		observers: observers,
		backend:   newBackend(config, pipeline, shared),
	}, nil
}

// ProjectID returns the Client's project, in lower case.
func (c *Client) ProjectID() string { return c.projectID }

// Region returns the Client's region.
func (c *Client) Region() string { return c.region }

var userAgent = sync.OnceValue(func() string {
	version := "devel"
	info, ok := debug.ReadBuildInfo()
	if ok {
		for _, module := range info.Deps {
			if module.Path == "github.com/stackit-machinery/machinery" {
				version = module.Version
			}
		}
	}
	return "stackit-machinery/" + version
})

package stackit

import (
	"runtime/debug"
	"strings"
	"sync"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Client acts in one project and region. Make one with [New]. It is safe for
// concurrent use, and needs no closing: while idle it runs no goroutine, except to finish
// fetching a token.
//
// Keep one for the life of the process, or use a [ClientCache]. It avoids duplicates
// by remembering its recent creates, and its concurrent callers share requests.
type Client struct {
	projectID, region string
	observers         observers

	iaas *iaas.Client
	nlb  *nlb.Client
	collections

	// bareServers are without their NICs, and so come without user data.
	bareServers collection[*Server]

	serverReader    serverReader
	nicStore        nicStore
	groupStore      securityGroupStore
	keyPairStore    keyPairStore
	credentialStore credentialStore
	poller          *serverPoller
	provisioner     provisioner
	attacher        attacher
	balancer        balancerManager
	pools           *pools.Editor
	teardowns       teardownRunner
	sweeper         sweeper
	auditor         auditor
}

// collections holds the collection of each kind of resource.
type collections struct {
	servers     collection[*Server]
	nics        collection[*NIC]
	networks    collection[*Network]
	volumes     collection[*Volume]
	groups      collection[*SecurityGroup]
	publicIPs   collection[*PublicIP]
	balancers   collection[*LoadBalancer]
	keyPairs    collection[*KeyPair]
	credentials collection[*LoadBalancerCredential]
}

// sharedState is what must outlive a credential: the Clients of a ClientCache share it.
type sharedState struct {
	gate              transport.Gate
	ledger            ledger.Ledger
	teardowns         ledger.Records[teardownRecord]
	balancerTeardowns ledger.Records[deletion]
}

// New returns a Client. It sends no request, so a credential that is well formed but
// wrong is noticed on the first call. A bad Config is [ErrInvalid].
func New(config Config) (*Client, error) {
	return newClient(config, &sharedState{})
}

// newClient builds the parts of a Client from the bottom up. Each is given only what it
// uses, and none of them refers to the Client.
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
		Gate:              &shared.gate,
		Project:           config.ProjectID + "/" + config.Region,
		Key:               config.ServiceAccountKey,
		OnAttempt:         observers.attemptEnded,
	})
	api := iaas.New(pipeline, config.Endpoints.IaaS, config.ProjectID, config.Region)
	balancerAPI := nlb.New(pipeline, config.Endpoints.LoadBalancer, config.ProjectID, config.Region, api.ConfirmProject)
	waiter := waiter{interval: config.PollInterval, timeout: config.WaitTimeout, speed: config.speed}
	lag := ledger.Lag{List: config.CreateMemory, Read: readLagPolls * config.PollInterval}
	book := func(kind ResourceKind) ledger.Book {
		return shared.ledger.Book(ledger.Scope{ProjectID: config.ProjectID, Region: config.Region, Kind: string(kind)}, lag)
	}

	servers := serverReader{api, book(KindServer)}
	nics := nicStore{api, book(KindNIC)}
	networks := networkStore{api, book(KindNetwork)}
	volumes := volumeStore{api, book(KindVolume)}
	groups := securityGroupStore{api, book(KindSecurityGroup)}
	publicIPs := publicIPStore{api, book(KindPublicIP)}
	balancers := balancerStore{balancerAPI, book(KindLoadBalancer)}
	keyPairs := keyPairStore{api, book(KindKeyPair)}
	credentials := credentialStore{balancerAPI, book(KindLoadBalancerCredential), balancers}
	newStats := func() *listStats { return newListStats(waiter, pipeline.IsCongested) }
	serverLists := newStats()
	all := collections{
		collection[*Server]{newServerStore(servers, withNICs, serverLists), KindServer, servers.book, pipeline, waiter, servers.requireBooted},
		collection[*NIC]{nics, KindNIC, nics.book, pipeline, waiter, servers.requireBooted},
		collection[*Network]{networks, KindNetwork, networks.book, pipeline, waiter, servers.requireBooted},
		collection[*Volume]{volumes, KindVolume, volumes.book, pipeline, waiter, servers.requireBooted},
		collection[*SecurityGroup]{groups, KindSecurityGroup, groups.book, pipeline, waiter, servers.requireBooted},
		collection[*PublicIP]{publicIPs, KindPublicIP, publicIPs.book, pipeline, waiter, servers.requireBooted},
		collection[*LoadBalancer]{balancers, KindLoadBalancer, balancers.book, pipeline, waiter, servers.requireBooted},
		collection[*KeyPair]{keyPairs, KindKeyPair, keyPairs.book, pipeline, waiter, servers.requireBooted},
		collection[*LoadBalancerCredential]{credentials, KindLoadBalancerCredential, credentials.book, pipeline, waiter, servers.requireBooted},
	}

	bareServers := all.servers
	bareServers.store = newServerStore(servers, withoutNICs, serverLists)

	poller := newServerPoller(servers, servers.book, waiter, serverLists)
	var lostWrites pools.LostWrites
	if config.VersionedTargets {
		lostWrites = balancers.book
	}
	editor := pools.NewEditor(balancerAPI, balancers.book, lostWrites)
	balancer := balancerManager{balancers, networks, publicIPs.book, credentials.book, &shared.balancerTeardowns, waiter}
	inspector := inspector{servers, nics}
	return &Client{
		projectID: config.ProjectID, region: config.Region, observers: observers,
		iaas: api, nlb: balancerAPI, collections: all, bareServers: bareServers,
		serverReader: servers, nicStore: nics, groupStore: groups, keyPairStore: keyPairs, credentialStore: credentials,
		poller: poller, balancer: balancer, pools: editor,
		provisioner: provisioner{api, all.servers, poller, nics, groups, networks.book, volumes.book},
		attacher:    attacher{api, servers, nics, publicIPs, volumes, groups.book},
		teardowns: teardownRunner{
			servers: bareServers, inspector: inspector, poller: poller, networks: networks.book,
			nics: newLeftoverSource(all.nics, newStats()), volumes: newLeftoverSource(all.volumes, newStats()),
			pools: editor, book: book("teardown"), records: &shared.teardowns, waiter: waiter,
		},
		sweeper: sweeper{all, inspector, poller, balancer, waiter},
		auditor: auditor{editor, all.servers, inspector},
	}, nil
}

// ProjectID returns the Client's project, in lower case.
func (c *Client) ProjectID() string { return c.projectID }

// Region returns the Client's region.
func (c *Client) Region() string { return c.region }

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

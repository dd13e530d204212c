package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/auth"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A backend is the part of a Client below its operations: the APIs, and a collection for each kind.
type backend struct {
	engine *engine.Engine
	shared *sharedState
	iaas   *iaas.Client
	nlb    *nlb.Client
	pools  *pools.Editor

	// servers come without their NICs, which the API sends only together with the user data.
	servers         *engine.Collection[*Server]
	serversWithNICs *engine.Collection[*Server]
	nics            *engine.Collection[*NIC]
	networks        *engine.Collection[*Network]
	volumes         *engine.Collection[*Volume]
	groups          *engine.Collection[*SecurityGroup]
	publicIPs       *engine.Collection[*PublicIP]
	balancers       *engine.Collection[*LoadBalancer]
	keyPairs        *engine.Collection[*KeyPair]
	credentials     *engine.Collection[*LoadBalancerCredential]

	mayReadVolumes   engine.Permission
	mayListGroups    engine.Permission
	mayListPublicIPs engine.Permission
}

func newBackend(config Config, pipeline *transport.Pipeline, shared *sharedState) *backend {
	owner := ledger.Owner{ProjectID: config.ProjectID, Region: config.Region}
	if !config.NoAuth {
		owner.Account = auth.AccountOf(config.ServiceAccountKey)
	}
	timing := engine.NewTiming(config.PollInterval, config.WaitTimeout, config.CreateMemory, config.speed)
	e := engine.New(&shared.memory, owner, pipeline, timing)

	b := &backend{engine: e, shared: shared}
	b.iaas = iaas.New(pipeline, e, config.Endpoints.IaaS, config.ProjectID, config.Region)
	b.nlb = nlb.New(pipeline, e, config.Endpoints.LoadBalancer, config.ProjectID, config.Region, b.iaas.ConfirmProject)

	b.servers = engine.NewCollection(e, b.serverStore(withoutNICs))
	b.serversWithNICs = b.servers.WithDetails(b.serverStore(withNICs))
	b.nics = engine.NewCollection(e, b.nicStore())
	b.networks = engine.NewCollection(e, b.networkStore())
	b.volumes = engine.NewCollection(e, b.volumeStore())
	b.groups = engine.NewCollection(e, b.groupStore())
	b.publicIPs = engine.NewCollection(e, b.publicIPStore())
	b.balancers = engine.NewCollection(e, b.balancerStore())
	b.keyPairs = engine.NewCollection(e, b.keyPairStore())
	b.credentials = engine.NewCollection(e, b.credentialStore())

	b.pools = pools.NewEditor(pools.Options{
		API:             b.nlb,
		Pipeline:        pipeline,
		Locks:           b.balancers,
		Scope:           b.balancers.Scope,
		Memory:          &shared.pools,
		Tenant:          pipeline.Tenant(),
		Timing:          timing,
		AlwaysVersioned: config.VersionedTargets,
		OnFallback:      logFallbackTo(config.Logger),
	})
	return b
}

// getter adapts a read of an API to the Get field of an [engine.Store].
func getter[W, R any](get func(context.Context, string) (*W, error), convert func(*W) R) func(context.Context, string) (R, error) {
	return func(ctx context.Context, id string) (R, error) {
		w, err := get(ctx, id)
		return converted(w, err, convert)
	}
}

// lister adapts an API's list by label selector to the List field of an [engine.Store].
func lister[W, R any](list func(ctx context.Context, selector string) ([]W, error), convert func(*W) R) engine.ListFunc[R] {
	return func(ctx context.Context, q engine.Query) ([]R, error) {
		listed, err := list(ctx, labels.Selector(q.Labels))
		return convertAll(listed, convert), err
	}
}

// converted converts the result of a request, unless that failed.
func converted[W, R any](w *W, err error, convert func(*W) R) (none R, _ error) {
	if err != nil {
		return none, err
	}
	return convert(w), nil
}

func convertAll[W, R any](all []W, convert func(*W) R) []R {
	resources := make([]R, len(all))
	for i := range all {
		resources[i] = convert(&all[i])
	}
	return resources
}

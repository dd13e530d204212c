package fake

import (
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// No name under .invalid resolves, so a client whose transport is replaced by
// mistake cannot reach a real host.
const (
	iaasURL         = "https://iaas.stackit.invalid"
	loadBalancerURL = "https://load-balancer.stackit.invalid"
	// A client follows a key to this URL because it has the origin of an API.
	tokenURL = iaasURL + sim.TokenPath
)

// Project is one project of a [Cloud] in one region. It is safe for concurrent
// use.
//
// Its methods that seed, inspect and modify resources bypass the API. They take
// no time, record no [Call], and are not subject to faults, lags, quotas,
// capacity, the catalogue or access checks. They do not retain their arguments,
// and they return copies.
type Project struct {
	cloud *Cloud
	sim   *sim.Project
}

func init() { sim.ProjectOf = func(p any) *sim.Project { return p.(*Project).sim } }

// Config returns the configuration of a client for this project, with the cloud
// as its transport. It uses NoAuth, or under [Options.RequireAuth] the same
// service account key on every call. Limits and intervals are left at the
// client's defaults. The Config and its copies carry [Options.Speed].
func (p *Project) Config() stackit.Config {
	cfg := stackit.Config{
		ProjectID: p.sim.ID,
		Region:    p.sim.Region,
		Endpoints: stackit.Endpoints{IaaS: iaasURL, LoadBalancer: loadBalancerURL, Token: tokenURL},
		Transport: p.cloud,
		NoAuth:    p.cloud.key == nil,
	}
	speed.SetOnConfig(&cfg, p.cloud.speed)
	if p.cloud.key != nil {
		cfg.ServiceAccountKey = slices.Clone(p.cloud.key())
	}
	return cfg
}

// Client returns a new client made from [Project.Config]. Like a process that
// has restarted, it knows nothing of earlier clients. It never uses ambient
// credentials or the network.
func (p *Project) Client() *stackit.Client {
	client, err := stackit.New(p.Config())
	panicOnError("Client", err)
	return client
}

// SetQuota changes one of the project's limits. Lowering a limit deletes no
// resources. A negative value removes the limit. It panics on an unknown quota.
func (p *Project) SetQuota(q Quota, limit int) {
	panicOnError("SetQuota", sim.Quota(q).Check())
	p.sim.Direct(func() { p.sim.SetQuota(sim.Quota(q), limit) })
}

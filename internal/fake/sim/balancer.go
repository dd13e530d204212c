package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The states of a load balancer.
const (
	balancerPending     = "STATUS_PENDING"
	balancerReady       = "STATUS_READY"
	balancerError       = "STATUS_ERROR"
	balancerTerminating = "STATUS_TERMINATING"
)

const defaultPlan = "p10"

// balancer is a load balancer in the model. Its ID is its name.
type balancer struct {
	resource
	// spec is the last accepted write, with the defaults and address filled in.
	spec    Balancer
	version int
	// writes counts the accepted writes, of which some may leave version as it is.
	writes int
	// pendingUntil is when the balancer stops being PENDING.
	pendingUntil time.Time
	// addressAt is when replies begin to have the external address.
	addressAt time.Time
	// forced, if it has a status, is the state that a test has set.
	forced struct {
		status   string
		problems []BalancerProblem
	}

	network *network
	balancerInfra
}

// CreateBalancer makes a load balancer.
func (p *Project) CreateBalancer(req Balancer) (Balancer, error) {
	if err := req.check(); err != nil {
		return Balancer{}, err
	}
	c := p.cloud
	net, err := p.usableNetwork(req.Networks[0].NetworkID)
	switch {
	case req.Version != "":
		return Balancer{}, invalid("version must be empty in a create")
	case err != nil:
		return Balancer{}, invalid("networks[0].networkId: %v", err)
	case p.balancers.has(req.Name):
		return Balancer{}, &apiError{status: http.StatusConflict, grpcCode: grpcAlreadyExists, msg: "load balancer already exists"}
	case !c.direct && len(p.balancers.byID) >= p.limit(QuotaBalancers, noBalancerLimit):
		return Balancer{}, newAPIError(http.StatusTooManyRequests, "maximum number of load balancing servers reached")
	}
	if req.Options.EphemeralAddress {
		req.ExternalAddress, err = c.takePublicAddr()
		if err != nil {
			return Balancer{}, err
		}
	}

	b := &balancer{resource: p.newResource(req.Name, nil), spec: req, version: 1, network: net}
	if req.Options.EphemeralAddress && c.opts.Assume.LateEphemeralAddress {
		b.addressAt = c.now.Add(c.effectiveDuration(c.opts.LoadBalancerTime * 6 / 5))
	}
	p.buildInfra(b)
	b.id = req.Name
	p.balancers.add(b)
	p.storeSpec(b, req, c.opts.LoadBalancerTime)
	return p.viewBalancer(b), nil
}

// storeSpec stores the spec of an accepted write, and keeps the balancer
// PENDING for at least d.
func (p *Project) storeSpec(b *balancer, spec Balancer, d time.Duration) {
	spec.PlanID = cmp.Or(spec.PlanID, defaultPlan)
	b.spec = spec
	b.writes++
	b.forced.status = ""
	pendingUntil := p.cloud.now.Add(p.cloud.effectiveDuration(d))
	if pendingUntil.After(b.pendingUntil) {
		b.pendingUntil = pendingUntil
	}
	p.assignTargetGroup(b)
}

func (p *Project) findBalancer(name string) (*balancer, error) {
	if err := checkBalancerName("name", name); err != nil {
		return nil, err
	}
	b, ok := p.balancers.byID[name]
	if !ok {
		return nil, newAPIError(http.StatusNotFound, "load balancer not found")
	}
	return b, nil
}

func (p *Project) writableBalancer(name string) (*balancer, error) {
	b, err := p.findBalancer(name)
	if err != nil {
		return nil, err
	}
	status, _ := p.balancerState(b)
	if status == balancerTerminating || status == balancerPending && p.cloud.opts.Assume.RefuseWritesWhilePending {
		return nil, conflict("load balancer %s is in %s", name, status)
	}
	return b, nil
}

func (p *Project) updateBalancer(name string, req Balancer) (Balancer, error) {
	req.Name = cmp.Or(req.Name, name)
	b, err := p.writableBalancer(name)
	if err := cmp.Or(err, req.check()); err != nil {
		return Balancer{}, err
	}
	if req.Version == "" {
		return Balancer{}, invalid("version is required")
	}
	if req.Version != strconv.Itoa(b.version) {
		return Balancer{}, conflict("version %s of load balancer %s is out of date", req.Version, name)
	}
	if err := b.spec.checkChange(req); err != nil {
		return Balancer{}, err
	}
	if req.Options.EphemeralAddress && p.cloud.opts.Assume.RefuseEphemeralAddressUpdate {
		return Balancer{}, invalid("a load balancer with an ephemeral address cannot be updated")
	}
	b.version++
	req.ExternalAddress = b.spec.ExternalAddress
	if b.spec.Options.EphemeralAddress && !req.Options.EphemeralAddress {
		// The address is static from now on, and will outlive the balancer.
		p.addPublicIP(p.newResource("", nil), req.ExternalAddress).bind(b.frontNIC())
	}
	p.storeSpec(b, req, p.cloud.opts.LoadBalancerUpdateTime)
	return p.viewBalancer(b), nil
}

// replacePool replaces one target pool. The request has no version to check, so
// the last writer wins.
func (p *Project) replacePool(name, poolName string, pool Pool) (Pool, error) {
	pool.Name = cmp.Or(pool.Name, poolName)
	b, err := p.writableBalancer(name)
	if err := cmp.Or(err, pool.check()); err != nil {
		return Pool{}, err
	}
	i := b.spec.poolIndex(poolName)
	switch {
	case i < 0:
		return Pool{}, invalid("target pool %q does not exist", poolName)
	case pool.Name != poolName:
		return Pool{}, invalid("target pool %q cannot be renamed", poolName)
	}
	spec := b.spec
	spec.TargetPools = slices.Clone(spec.TargetPools)
	spec.TargetPools[i] = pool
	if !p.cloud.opts.Assume.PoolWriteKeepsVersion {
		b.version++
	}
	p.storeSpec(b, spec, p.cloud.opts.LoadBalancerUpdateTime)
	return pool, nil
}

// deleteBalancer starts deleting a balancer. It succeeds if there is none.
func (p *Project) deleteBalancer(name string) error {
	b, ok := p.balancers.byID[name]
	if ok && p.cloud.beginDelete(&b.resource) {
		b.forced.status = ""
		p.cloud.scheduleStep(&b.resource, p.cloud.opts.LoadBalancerDeleteTime, func() {
			p.removeInfra(b)
			p.balancers.remove(b)
		})
	}
	return checkBalancerName("name", name)
}

func (p *Project) balancerState(b *balancer) (string, []BalancerProblem) {
	switch {
	case b.forced.status != "":
		return b.forced.status, b.forced.problems
	case b.deleting:
		return balancerTerminating, nil
	case p.cloud.now.Before(b.pendingUntil):
		return balancerPending, nil
	}
	problems := slices.Concat(b.infraProblems(), p.targetProblems(b))
	if len(problems) > 0 {
		return balancerError, problems
	}
	return balancerReady, nil
}

func (b *balancer) targetIPs() []netip.Addr {
	var ips []netip.Addr
	for _, pool := range b.spec.TargetPools {
		for _, t := range pool.Targets {
			ips = append(ips, t.IP)
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips)
}

func (p *Project) targetProblems(b *balancer) []BalancerProblem {
	var problems []BalancerProblem
	for _, ip := range b.targetIPs() {
		inactive := p.cloud.opts.Assume.UnknownTargetsInactive
		n := b.network.nicAt[ip]
		if n != nil && n.server != nil {
			inactive = n.server.status != statusActive
		}
		if inactive || p.cloud.opts.Assume.HealthCheckCutsOffUDP && b.checksUDPTarget(ip) {
			problems = append(problems, BalancerProblem{"TYPE_TARGET_NOT_ACTIVE", fmt.Sprintf("target %s is not active", ip)})
		}
	}
	return problems
}

// checksUDPTarget reports whether the address is in a pool that has a health check, and serves only UDP.
func (b *balancer) checksUDPTarget(ip netip.Addr) bool {
	return slices.ContainsFunc(b.spec.TargetPools, func(pool Pool) bool {
		hasTarget := slices.ContainsFunc(pool.Targets, func(t Target) bool { return t.IP == ip })
		return hasTarget && pool.HealthCheck != nil && b.servesOnlyUDP(pool.Name)
	})
}

func (b *balancer) servesOnlyUDP(pool string) bool {
	protocols := map[string]bool{}
	for _, l := range b.spec.Listeners {
		if l.TargetPool == pool {
			protocols[l.Protocol] = true
		}
	}
	return len(protocols) == 1 && protocols[protocolUDP]
}

func (p *Project) viewBalancer(b *balancer) Balancer {
	v := b.spec
	v.Version = strconv.Itoa(b.version)
	v.Region = p.Region
	v.Status, v.Errors = p.balancerState(b)
	if p.cloud.now.Before(b.addressAt) {
		v.ExternalAddress = netip.Addr{}
	}
	v.BalancerGroup = &GroupRef{b.backendGroup.id, b.backendGroup.name}
	v.TargetGroup = &GroupRef{b.targetGroup.id, b.targetGroup.name}
	n := b.frontNIC()
	if n != nil {
		v.PrivateAddress = cmp.Or(n.v4, n.v6)
	}
	v.Listeners = mapSlice(v.Listeners, func(l Listener) Listener {
		protocol := strings.ToLower(strings.TrimPrefix(l.Protocol, "PROTOCOL_"))
		l.DisplayName = cmp.Or(l.DisplayName, fmt.Sprintf("%s-%d", protocol, l.Port))
		l.Name = l.DisplayName
		return l
	})
	return v
}

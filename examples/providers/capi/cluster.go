package capi

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/stackit-machinery/machinery/stackit"
)

// LoadBalancerReadyCondition is the state of a StackitCluster's balancer and pool.
// Its Ready condition does not follow it: a cluster that is not ready could not
// replace the machine that broke the pool.
const LoadBalancerReadyCondition = "LoadBalancerReady"

const (
	apiServerPool = "apiserver"
	apiServerPort = 6443
)

type clusterReconciler struct{ provider }

func (r clusterReconciler) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&StackitCluster{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.affectedBy)).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(r.affectedBy)).
		Complete(r)
}

// affectedBy returns the StackitCluster of a Cluster or a control-plane Machine.
func (r clusterReconciler) affectedBy(ctx context.Context, obj client.Object) []ctrl.Request {
	cluster, _ := obj.(*clusterv1.Cluster)
	machine, ok := obj.(*clusterv1.Machine)
	if ok && util.IsControlPlaneMachine(machine) {
		// A Cluster that is not in the cache yet will bring its own event.
		cluster, _ = util.GetClusterByName(ctx, r.kube, machine.Namespace, machine.Spec.ClusterName)
	}
	if cluster == nil {
		return nil
	}
	return requestFor(ClusterKind, cluster.Namespace, cluster.Spec.InfrastructureRef)
}

func requestFor(kind, namespace string, ref clusterv1.ContractVersionedObjectReference) []ctrl.Request {
	if ref.APIGroup != GroupVersion.Group || ref.Kind != kind {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: ref.Name}}}
}

func (r clusterReconciler) Reconcile(ctx context.Context, req ctrl.Request) (_ ctrl.Result, err error) {
	s := clusterScope{provider: r.provider, infra: &StackitCluster{}}
	if err := r.kube.Get(ctx, req.NamespacedName, s.infra); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s.cluster, err = util.GetOwnerCluster(ctx, r.kube, s.infra.ObjectMeta)
	if s.cluster == nil {
		return ctrl.Result{}, err
	}
	return r.pollIfOutOfDate(r.reconcile(ctx, s.cluster, s.infra, LoadBalancerReadyCondition, s.ensure, s.teardown))
}

// A clusterScope is one reconcile of a StackitCluster.
type clusterScope struct {
	provider
	cluster *clusterv1.Cluster
	infra   *StackitCluster
}

// balancer returns the spec of the cluster's balancer, which is named and labelled
// after the StackitCluster.
func (s clusterScope) balancer() stackit.LoadBalancerSpec {
	return stackit.LoadBalancerSpec{
		Name: s.infra.Name + "-apiserver", MustExist: s.published(),
		Identity: clusterIdentity(s.infra), Labels: stackit.Labels{managedByLabel: managedBy},
		NetworkID: s.infra.Spec.NetworkID,
		Listeners: []stackit.Listener{{Name: apiServerPool, Port: apiServerPort, Pool: apiServerPool}},
		Pools:     []stackit.TargetPool{{Name: apiServerPool, Port: apiServerPort}},
	}
}

func (s clusterScope) published() bool { return s.infra.Spec.ControlPlaneEndpoint.Host != "" }

func (s clusterScope) ensure(ctx context.Context) (waitingFor string, err error) {
	cloud, err := s.cloud(ctx, s.infra)
	if err != nil {
		return "", err
	}
	if len(s.infra.Status.FailureDomains) == 0 {
		s.infra.Status.FailureDomains, err = failureDomains(ctx, cloud)
		if err != nil {
			return "", err
		}
	}
	lb, err := s.ensureBalancer(ctx, cloud)
	if err != nil {
		return "", err
	}
	serving := lb.Ready() && lb.ExternalIP.IsValid()
	if serving {
		if !s.published() {
			s.infra.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: lb.ExternalIP.String(), Port: apiServerPort}
		}
		s.infra.Status.Initialization.Provisioned = true
		conditions.Set(s.infra, outcome(clusterv1.ReadyCondition, "", nil))
	}
	// The pool is set even on a balancer that has failed: it may be the cause.
	change, err := s.setPool(ctx, cloud, lb)
	switch {
	case err != nil:
		return "", err
	case !serving || change != stackit.Unchanged:
		return "the load balancer to be ready", lb.Err()
	}
	return "", nil
}

// ensureBalancer accepts what a StackitCluster cannot state: an address that someone has made static,
// and listeners that someone has added. After any other mismatch the balancer may be another cluster's.
func (s clusterScope) ensureBalancer(ctx context.Context, cloud *stackit.Client) (*stackit.LoadBalancer, error) {
	spec := s.balancer()
	lb, _, err := cloud.EnsureLoadBalancer(ctx, spec)
	failure, ok := errors.AsType[*stackit.Error](err)
	if !ok || len(failure.Differences()) == 0 {
		return lb, err
	}
	for _, difference := range failure.Differences() {
		switch difference.Field {
		case "StaticIP":
			spec.StaticIP = lb.ExternalIP
		case "Listeners":
			spec = withListenersOf(lb, spec)
		default:
			return lb, err
		}
	}
	lb, _, err = cloud.EnsureLoadBalancer(ctx, spec)
	return lb, err
}

// withListenersOf adds the balancer's other listeners to the spec, and the pools that they may use.
func withListenersOf(lb *stackit.LoadBalancer, spec stackit.LoadBalancerSpec) stackit.LoadBalancerSpec {
	for _, listener := range lb.Listeners {
		if listener.Port != apiServerPort || listener.Protocol == stackit.ListenerUDP {
			spec.Listeners = append(spec.Listeners, listener)
		}
	}
	for _, pool := range lb.Pools {
		if pool.Name != apiServerPool {
			spec.Pools = append(spec.Pools, stackit.TargetPool{Name: pool.Name, Port: pool.Port})
		}
	}
	return spec
}

// failureDomains returns the region's zones, but for the costlier metro zone.
func failureDomains(ctx context.Context, cloud *stackit.Client) (domains []clusterv1.FailureDomain, err error) {
	zones, err := cloud.ListZones(ctx)
	if errors.Is(err, stackit.ErrForbidden) {
		// The least-privilege role does not name this call. STACKIT's provider too
		// falls back on three numbered zones.
		zones = []stackit.Zone{{Name: cloud.Region() + "-1"}, {Name: cloud.Region() + "-2"}, {Name: cloud.Region() + "-3"}}
		err = nil
	}
	for _, zone := range zones {
		if !zone.Metro {
			domains = append(domains, clusterv1.FailureDomain{Name: zone.Name, ControlPlane: new(true)})
		}
	}
	return domains, err
}

// setPool is the pool's only writer. It derives the whole set each time, so that
// a missed event cannot leave a target behind.
func (s clusterScope) setPool(ctx context.Context, cloud *stackit.Client, lb *stackit.LoadBalancer) (stackit.Change, error) {
	if !s.cluster.DeletionTimestamp.IsZero() {
		// The Machines are going, but the API server is needed to drain them.
		return stackit.Unchanged, nil
	}
	var machines clusterv1.MachineList
	if err := s.kube.List(ctx, &machines, client.InNamespace(s.cluster.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: s.cluster.Name}); err != nil {
		return stackit.Unchanged, err
	}
	var current []stackit.Target
	i := slices.IndexFunc(lb.Pools, func(p stackit.TargetPool) bool { return p.Name == apiServerPool })
	if i >= 0 {
		current = lb.Pools[i].Targets
	}
	targets := apiServers(machines.Items, current...)
	if len(targets) == 0 {
		// A pool cannot be empty, so it keeps the placeholder or its last targets.
		return stackit.Unchanged, nil
	}
	return cloud.SetTargets(ctx, stackit.PoolRef{LoadBalancer: lb.Name, Pool: apiServerPool}, stackit.TargetSet{Targets: targets})
}

// apiServers returns a target for each control-plane Machine that is not being
// deleted, at its first internal address. A Machine without one keeps its current
// target: clusterctl move drops each status, and they come back one by one.
func apiServers(machines []clusterv1.Machine, current ...stackit.Target) (targets []stackit.Target) {
	for _, machine := range machines {
		if !util.IsControlPlaneMachine(&machine) || !machine.DeletionTimestamp.IsZero() {
			continue
		}
		if ip, ok := internalIP(machine.Status.Addresses); ok {
			targets = append(targets, stackit.Target{Name: machine.Name, IP: ip})
			continue
		}
		i := slices.IndexFunc(current, func(t stackit.Target) bool { return t.Name == stackit.TargetName(machine.Name) })
		if i >= 0 {
			targets = append(targets, current[i])
		}
	}
	return targets
}

func internalIP(addresses clusterv1.MachineAddresses) (netip.Addr, bool) {
	for _, address := range addresses {
		ip, err := netip.ParseAddr(address.Address)
		if err == nil && address.Type == clusterv1.MachineInternalIP {
			return ip, true
		}
	}
	return netip.Addr{}, false
}

func (s clusterScope) teardown(ctx context.Context) (waitingFor string, err error) {
	cloud, err := s.cloud(ctx, s.infra)
	if err != nil {
		return "", err
	}
	spec := s.balancer()
	isTooEarly := !s.published() && s.mayStillAppear(s.infra.DeletionTimestamp.Time)
	// A cluster in another namespace may have the same name, and the balancer.
	progress, err := cloud.AdvanceLoadBalancerTeardown(ctx, spec.Name, spec.Identity)
	e, ok := errors.AsType[*stackit.Error](err)
	if ok && e.StatusCode == 0 && errors.Is(e, stackit.ErrInvalid) && !s.published() {
		// No balancer can have this name, so ensure never made one.
		return "", nil
	}
	if !progress.Done {
		return "the load balancer to be deleted", err
	}
	if isTooEarly {
		return lateCreates, err
	}
	return "", err
}

package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/stackit-machinery/machinery/stackit"
)

// A MachineReconciler gives each StackitMachine a server. [Setup] adds one to a manager.
type MachineReconciler struct {
	provider
	watches *serverWatches
}

// SpecMatchedCondition is false while a StackitMachine's server differs from its spec in a way
// that cannot be applied. Otherwise it is absent.
const SpecMatchedCondition = "SpecMatched"

// watchTrustPolls is for how many poll intervals a machine waits for the watch, before it asks
// for itself. With the defaults that outlasts the pause of an idle watch.
const watchTrustPolls = 3

// NewMachineReconciler returns a reconciler that reads Secrets, and what must be up to date, from uncached.
func NewMachineReconciler(kube client.Client, uncached client.Reader, opts Options) (*MachineReconciler, error) {
	p, err := newProvider(kube, uncached, opts)
	return &MachineReconciler{p, newServerWatches(watchTrustPolls * p.poll)}, err
}

// Servers returns the source that queues a machine when its server changes.
func (r *MachineReconciler) Servers() source.Source { return r.watches }

// setup does not watch Clusters: a machine polls while its Cluster is paused or
// not yet provisioned.
func (r *MachineReconciler) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&StackitMachine{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(util.MachineToInfrastructureMapFunc(GroupVersion.WithKind(MachineKind)))).
		WatchesRawSource(r.Servers()).
		Complete(r)
}

// Reconcile does what can be done now for one StackitMachine.
func (r *MachineReconciler) Reconcile(ctx context.Context, req ctrl.Request) (_ ctrl.Result, err error) {
	s := &machineScope{MachineReconciler: r, key: req.NamespacedName, infra: &StackitMachine{}}
	if err := r.kube.Get(ctx, s.key, s.infra); err != nil {
		if apierrors.IsNotFound(err) {
			r.watches.forget(s.key)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s.machine, err = util.GetOwnerMachine(ctx, r.kube, s.infra.ObjectMeta)
	if s.machine == nil {
		return ctrl.Result{}, err
	}
	s.cluster, err = util.GetClusterByName(ctx, r.kube, s.machine.Namespace, s.machine.Spec.ClusterName)
	if err != nil {
		return ctrl.Result{}, err
	}
	result, err := r.reconcile(ctx, s.cluster, s.infra, clusterv1.ReadyCondition, s.ensure, s.teardown)
	if err == nil && s.result != nil {
		result = *s.result
	}
	return r.pollIfOutOfDate(result, err)
}

// A machineScope is one reconcile of a StackitMachine.
type machineScope struct {
	*MachineReconciler
	key     client.ObjectKey
	cluster *clusterv1.Cluster
	machine *clusterv1.Machine
	infra   *StackitMachine
	// result, if set, replaces the usual poll, because the watch brings the next reconcile.
	result *ctrl.Result
}

// uidAnnotation holds the Machine's UID as it is in the server's label. clusterctl
// move gives the Machine another UID, and keeps the annotation.
const uidAnnotation = "infrastructure.machinery.example/machine-uid"

// createdAtAnnotation holds when the server with the provider ID was created.
const createdAtAnnotation = "infrastructure.machinery.example/server-created-at"

// identity uses the UID, so a Machine never adopts an earlier namesake's server.
func (s *machineScope) identity() stackit.Labels {
	identity := clusterIdentity(s.cluster)
	identity[machineUIDLabel] = cmp.Or(s.infra.Annotations[uidAnnotation], string(s.machine.UID))
	return identity
}

// A placement is where a machine's server is, or is to be.
type placement struct {
	cloud     *stackit.Client
	networkID string
	serverID  string // empty until the provider ID is stored
	zone      string // empty until one is chosen or published
}

func (s *machineScope) placement(ctx context.Context) (at placement, err error) {
	if s.infra.Spec.ProviderID != "" {
		id, err := stackit.ParseProviderID(s.infra.Spec.ProviderID)
		if err != nil {
			return at, err
		}
		at.serverID = id.ServerID()
	}
	var infraCluster StackitCluster
	key := client.ObjectKey{Namespace: s.cluster.Namespace, Name: s.cluster.Spec.InfrastructureRef.Name}
	if err := s.kube.Get(ctx, key, &infraCluster); err != nil {
		return at, err
	}
	at.networkID = infraCluster.Spec.NetworkID
	at.zone = cmp.Or(s.machine.Spec.FailureDomain, s.infra.Spec.AvailabilityZone)
	published := infraCluster.Status.FailureDomains
	if at.zone == "" && len(published) > 0 {
		at.zone = published[0].Name
	}
	at.cloud, err = s.cloud(ctx, &infraCluster)
	return at, err
}

func (s *machineScope) ensure(ctx context.Context) (waitingFor string, err error) {
	at, err := s.placement(ctx)
	if err != nil {
		return "", err
	}
	if at.serverID != "" {
		defer s.removeLateTwins(ctx, at)
	}
	var server *stackit.Server
	switch {
	case at.serverID != "" && conditions.IsFalse(s.infra, SpecMatchedCondition):
		// With an ID nothing is created, so no bootstrap data is needed.
		server, _, err = at.cloud.EnsureServer(ctx, s.serverSpec(at))
		if server != nil && server.ID != at.serverID {
			// Cluster API has the stored ID, so no twin can take its place.
			return "", fmt.Errorf("%w: %s", stackit.ErrServerNotFound, at.serverID)
		}
		if err == nil {
			s.result = &ctrl.Result{RequeueAfter: s.poll} // The next pass returns to the watch.
		}
	case at.serverID != "":
		// If it is gone it stays gone: replacing a machine is Cluster API's decision.
		server, err = s.server(ctx, at, at.serverID)
		if stackit.IsRetryable(err) && conditions.IsTrue(s.infra, clusterv1.ReadyCondition) {
			// An outage of the API says nothing about the server.
			ctrl.LoggerFrom(ctx).Error(err, "Reading a ready machine's server")
			s.result = &ctrl.Result{RequeueAfter: s.watches.trustFor}
			return "", nil
		}
	case !ptr.Deref(s.cluster.Status.Initialization.InfrastructureProvisioned, false):
		return "the cluster's infrastructure", nil
	case s.machine.Spec.Bootstrap.DataSecretName == nil:
		return "bootstrap data", nil
	case at.zone == "":
		// A server without a zone would go to the costlier metro zone.
		return "the cluster's failure domains", nil
	case s.infra.Annotations[uidAnnotation] == "" && !s.isShadow():
		// It is stored before the create, so that a move at any later point finds the server.
		metav1.SetMetaDataAnnotation(&s.infra.ObjectMeta, uidAnnotation, string(s.machine.UID))
		return "the Machine's UID to be stored", nil
	default:
		server, err = s.candidate(ctx, at)
	}
	var mismatch error
	switch {
	case errors.Is(err, stackit.ErrSpecMismatch) && server != nil:
		// It is still this machine's server, and may join the cluster. So Cluster API must learn
		// its ID and addresses, to drain its node and to keep it in the pool.
		mismatch = err
		conditions.Set(s.infra, outcome(SpecMatchedCondition, "", mismatch))
	case err != nil:
		return "", err
	default:
		conditions.Delete(s.infra, SpecMatchedCondition)
	}
	waitingFor, err = s.record(ctx, at, server)
	return waitingFor, cmp.Or(err, mismatch)
}

// record stores the server's ID and addresses once it is ready. Until then it may lose to a twin.
func (s *machineScope) record(ctx context.Context, at placement, server *stackit.Server) (waitingFor string, err error) {
	if at.serverID == "" && server.Ready() {
		if err := s.storeID(ctx, server); err != nil {
			return "", err
		}
	}
	if server.Ready() && len(s.infra.Status.Addresses) == 0 {
		s.infra.Status.Addresses, err = addresses(ctx, at, server)
		if len(s.infra.Status.Addresses) == 0 {
			s.result = nil // The watch does not report NICs.
		}
	}
	if !server.Ready() || len(s.infra.Status.Addresses) == 0 {
		return fmt.Sprintf("server %s, which is %s, to be active with an address", server.ID, server.Status), cmp.Or(err, server.Err())
	}
	s.infra.Status.Initialization.Provisioned = true
	return "", nil
}

// storeID fails with a conflict if the StackitMachine has changed, so that no replica replaces
// the ID that another has stored.
func (s *machineScope) storeID(ctx context.Context, server *stackit.Server) error {
	if s.isShadow() {
		return nil
	}
	stored := s.infra.DeepCopyObject().(*StackitMachine)
	stored.Spec.ProviderID = stackit.ClusterAPIProviderID(server.ID)
	metav1.SetMetaDataAnnotation(&stored.ObjectMeta, createdAtAnnotation, server.CreatedAt.Format(time.RFC3339))
	return s.kube.Patch(ctx, stored, client.MergeFromWithOptions(s.infra, client.MergeFromWithOptimisticLock{}))
}

func (s *machineScope) follow(at placement, serverID string) serverView {
	return s.watches.follow(s.key, serverRef{id: serverID, machineUID: s.identity()[machineUIDLabel]}, s.cluster, at.cloud)
}

// candidate returns the server of a machine whose ID is not stored. The watch serves for as long
// as the one that was last ensured exists, is alone and matches the spec.
func (s *machineScope) candidate(ctx context.Context, at placement) (*stackit.Server, error) {
	last := s.watches.followed(s.key)
	isKnown := last.machineUID == s.identity()[machineUIDLabel]
	if isKnown && len(s.follow(at, last.id).twinIDs) == 0 && !conditions.IsFalse(s.infra, SpecMatchedCondition) {
		server, err := s.server(ctx, at, last.id)
		if !errors.Is(err, stackit.ErrServerNotFound) {
			return server, err
		}
	}
	server, err := s.ensureServer(ctx, at)
	if server == nil {
		return nil, s.removeAbandonedTwins(ctx, at, err)
	}
	s.follow(at, server.ID)
	s.watches.noteRead(s.key, server)
	return server, err
}

// server returns a server without its NICs. It makes a request only if the watch
// has not reported the server, and then again until it does.
func (s *machineScope) server(ctx context.Context, at placement, id string) (server *stackit.Server, err error) {
	view := s.follow(at, id)
	server = view.Server
	switch {
	case view.Deleted:
		return nil, fmt.Errorf("%w: %s", stackit.ErrServerNotFound, id)
	case server == nil:
		server, err = at.cloud.GetServerWithoutNICs(ctx, id)
		if err != nil {
			return nil, err
		}
		s.watches.noteRead(s.key, server)
	}
	s.result = &ctrl.Result{RequeueAfter: view.staleIn}
	return server, nil
}

func (s *machineScope) ensureServer(ctx context.Context, at placement) (*stackit.Server, error) {
	secretName := *s.machine.Spec.Bootstrap.DataSecretName
	bootstrap, err := s.secret(ctx, s.machine.Namespace, secretName)
	if err != nil {
		return nil, err
	}
	if len(bootstrap["value"]) == 0 {
		return nil, fmt.Errorf(`the bootstrap Secret %s has no "value"`, secretName)
	}
	spec := s.serverSpec(at)
	spec.UserData = bootstrap["value"]
	server, _, err := at.cloud.EnsureServer(ctx, spec)
	return server, err
}

// serverSpec has all but the user data.
func (s *machineScope) serverSpec(at placement) stackit.ServerSpec {
	return stackit.ServerSpec{
		ID: at.serverID, Name: shorten(s.infra.Name), Identity: s.identity(),
		Labels:      stackit.Labels{machineNameLabel: shorten(s.machine.Name), managedByLabel: managedBy},
		MachineType: s.infra.Spec.MachineType, ImageID: s.infra.Spec.ImageID,
		BootVolume: stackit.BootVolume{SizeGB: s.infra.Spec.RootVolumeGB, Ephemeral: s.infra.Spec.RootVolumeGB == 0},
		Zone:       at.zone, NetworkID: at.networkID, ConfigDrive: true,
	}
}

// shorten fits a name into a host name or a label, and keeps different names apart.
func shorten(name string) string {
	if len(name) > validation.LabelValueMaxLength {
		return stackit.TargetName(name)
	}
	return name
}

// addresses leaves out other networks, which the balancer could not reach. IPv4
// comes first, and so becomes the target.
func addresses(ctx context.Context, at placement, server *stackit.Server) (found []clusterv1.MachineAddress, _ error) {
	withNICs := stackit.Server{NICs: server.NICs}
	if len(server.NICs) == 0 {
		nics, err := at.cloud.ListNICs(ctx, stackit.NICFilter{ServerID: server.ID, OmitPublicIPs: true})
		if err != nil {
			return nil, err
		}
		for _, nic := range nics {
			withNICs.NICs = append(withNICs.NICs, *nic)
		}
	}
	nic, _ := withNICs.NICIn(at.networkID)
	for _, addr := range []netip.Addr{nic.IPv4, nic.IPv6} {
		if addr.IsValid() {
			found = append(found, clusterv1.MachineAddress{Type: clusterv1.MachineInternalIP, Address: addr.String()})
		}
	}
	return found, nil
}

// teardown names no pool, which is the cluster's reconciler's to write, and no
// network, whose NICs a least-privilege role may not list.
func (s *machineScope) teardown(ctx context.Context) (waitingFor string, err error) {
	at, err := s.placement(ctx)
	if err != nil {
		return "", err
	}
	createsEndedAt := s.createsEndedAt()
	if at.serverID != "" {
		view := s.follow(at, at.serverID)
		isGone, err := s.removeStoredServer(ctx, at, view)
		if !isGone {
			return "the server to be deleted", err
		}
		// The usual case: no create has been under way for long, so the watch would show any twin.
		wasSettled := s.infra.DeletionTimestamp.Sub(createsEndedAt) >= s.createLag
		if wasSettled && view.Deleted && !view.isFailing && len(view.twinIDs) == 0 {
			return "", nil
		}
	}
	// The time counts at which the look begins.
	isTooEarly := s.mayStillAppear(createsEndedAt)
	progress, err := at.cloud.AdvanceServerTeardown(ctx, stackit.Teardown{Identity: s.identity()})
	switch {
	case !progress.Done:
		return "the machine's servers to be deleted", err
	case isTooEarly:
		return lateCreates, nil
	}
	return "", nil
}

func (s *machineScope) removeStoredServer(ctx context.Context, at placement, view serverView) (isGone bool, err error) {
	if view.Deleted {
		return true, nil // The watch has confirmed it by ID, and this teardown has no leftovers.
	}
	if !view.isTearingDown {
		progress, err := at.cloud.AdvanceServerTeardown(ctx, stackit.Teardown{ServerID: at.serverID, Identity: s.identity()})
		if progress.Done || err != nil {
			return progress.Done, err
		}
		s.watches.noteTeardown(s.key)
	}
	if view.isWatched {
		// The timer is for a delete that the cloud does not carry out.
		s.result = &ctrl.Result{RequeueAfter: s.watches.trustFor}
	}
	return false, nil
}

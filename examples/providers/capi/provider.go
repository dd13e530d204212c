// Package capi is the cloud-facing part of a Cluster API infrastructure provider:
// a server for each Machine, and a load balancer for each Cluster's API servers.
//
// A reconcile never waits for the cloud. It makes calls that are safe to repeat,
// reports what it saw, and is run again when its server changes, or after a pause.
package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/patch"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/stackit-machinery/machinery/stackit"
)

// Options configure the reconcilers.
type Options struct {
	// Clients is required. Give its Base a short RetryTimeout and RequestTimeout:
	// together they are how long an outage can hold a worker in one request.
	//
	// If its Base is ReadOnly, the reconcilers make a shadow run: they write neither to the
	// cloud nor to Kubernetes, and log what they find. So they can run beside the real ones.
	Clients *stackit.ClientCache
	// PollInterval is the pause before another look at what is not finished, other than
	// a server, which is watched. The default is 10 s.
	PollInterval time.Duration
	// CreateLag is how long a create can take from the start of its reconcile until lists show
	// its result. An object that is deleted keeps its finalizer until that long after the last
	// create can have begun. The default is 2 min, which covers the library's default retries.
	CreateLag time.Duration
}

// Setup adds both reconcilers to mgr, whose scheme must have the core, Cluster
// API and [AddToScheme] kinds.
func Setup(mgr ctrl.Manager, opts Options) error {
	machines, err := NewMachineReconciler(mgr.GetClient(), mgr.GetAPIReader(), opts)
	if err != nil {
		return err
	}
	return errors.Join(clusterReconciler{machines.provider}.setup(mgr), machines.setup(mgr))
}

const finalizer = "infrastructure.machinery.example/teardown"

// The labels on servers and balancers are those that STACKIT's provider writes.
const (
	clusterNameLabel      = "cluster.x-k8s.io/cluster-name"
	clusterNamespaceLabel = "cluster.x-k8s.io/cluster-namespace"
	machineNameLabel      = "cluster.x-k8s.io/machine-name"
	machineUIDLabel       = "cluster.x-k8s.io/machine-uid"
	managedByLabel        = "cluster.x-k8s.io/managed-by"

	managedBy = "cluster-api-provider-stackit"
)

// clusterIdentity takes the Cluster for a server, and the StackitCluster, whose
// name may differ, for the balancer.
func clusterIdentity(cluster metav1.Object) stackit.Labels {
	return stackit.Labels{clusterNameLabel: cluster.GetName(), clusterNamespaceLabel: cluster.GetNamespace()}
}

// A provider is what the two reconcilers share.
type provider struct {
	kube client.Client
	// uncached reads Secrets, or the process would hold every Secret there is.
	uncached  client.Reader
	clients   *stackit.ClientCache
	poll      time.Duration
	createLag time.Duration
	// written holds the conditions that this process has written within the last poll interval.
	written *cache.Expiring
}

func newProvider(kube client.Client, uncached client.Reader, opts Options) (provider, error) {
	if opts.Clients == nil || opts.PollInterval < 0 || opts.CreateLag < 0 {
		return provider{}, errors.New("capi: Options need Clients, and durations that are not negative")
	}
	return provider{
		kube:      kube,
		uncached:  uncached,
		clients:   opts.Clients,
		poll:      cmp.Or(opts.PollInterval, 10*time.Second),
		createLag: cmp.Or(opts.CreateLag, 2*time.Minute),
		written:   cache.NewExpiring(),
	}, nil
}

func (p provider) secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	err := p.uncached.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
	return secret.Data, err
}

// cloud reads the Secret on every reconcile, so a rotated key takes effect at once.
func (p provider) cloud(ctx context.Context, infra *StackitCluster) (*stackit.Client, error) {
	data, err := p.secret(ctx, infra.Namespace, infra.Spec.CredentialsSecretName)
	if err != nil {
		return nil, err
	}
	cloud, err := p.clients.Get(string(data["project-id"]), infra.Spec.Region, data["serviceaccount.json"])
	if err != nil {
		return nil, fmt.Errorf("spec.region, or project-id or serviceaccount.json in the Secret %s: %w", infra.Spec.CredentialsSecretName, err)
	}
	return cloud, nil
}

type object interface {
	client.Object
	conditions.Setter
}

// A step does what can be done now. It returns what it is still waiting for, or
// "" when it has finished.
type step func(context.Context) (waitingFor string, err error)

// errOutOfDate means that a reconcile's outcome was not stored, because another process may know better.
var errOutOfDate = errors.New("the outcome may be out of date")

// pollIfOutOfDate keeps errOutOfDate from the work queue, which would retry at once.
func (p provider) pollIfOutOfDate(result ctrl.Result, err error) (ctrl.Result, error) {
	if errors.Is(err, errOutOfDate) {
		return ctrl.Result{RequeueAfter: p.poll}, nil
	}
	return result, err
}

// reconcile runs ensure, or teardown for an object that is being deleted, and
// records the outcome in the given condition. The finalizer is stored before
// ensure first runs, and stays until teardown has finished.
func (p provider) reconcile(ctx context.Context, cluster *clusterv1.Cluster, obj object, condition string, ensure, teardown step) (ctrl.Result, error) {
	if annotations.IsPaused(cluster, obj) {
		return ctrl.Result{RequeueAfter: p.poll}, nil
	}
	deleting := !obj.GetDeletionTimestamp().IsZero()
	if deleting && !controllerutil.ContainsFinalizer(obj, finalizer) {
		return ctrl.Result{}, nil
	}
	run := ensure
	if deleting {
		run = teardown
	}
	if p.isShadow() {
		return p.shadow(ctx, run)
	}
	before, err := patch.NewHelper(obj, p.kube)
	if err != nil {
		return ctrl.Result{}, err
	}
	if controllerutil.AddFinalizer(obj, finalizer) {
		// The update brings the next reconcile.
		return ctrl.Result{}, before.Patch(ctx, obj)
	}

	waitingFor, failure := run(ctx)
	if apierrors.IsConflict(failure) {
		return ctrl.Result{}, errOutOfDate
	}
	isReported := true
	if deleting && failure == nil && waitingFor == "" {
		controllerutil.RemoveFinalizer(obj, finalizer)
	} else {
		isReported = p.report(obj, outcome(condition, waitingFor, failure))
	}
	owned := patch.WithOwnedConditions{Conditions: []string{clusterv1.ReadyCondition, SpecMatchedCondition, condition}}
	if err := before.Patch(ctx, obj, owned); err != nil {
		return ctrl.Result{}, errors.Join(failure, err)
	}
	if !isReported {
		return ctrl.Result{}, errOutOfDate
	}
	return p.requeue(waitingFor, failure)
}

// report sets a condition, unless this process has just written it and another has replaced it.
// Each write brings a reconcile, so two replicas that disagree would take turns without a pause.
func (p provider) report(obj object, c metav1.Condition) (isSet bool) {
	if conditions.GetReason(obj, c.Type) != c.Reason || conditions.GetMessage(obj, c.Type) != c.Message {
		key := [...]string{obj.GetNamespace(), obj.GetName(), c.Type, c.Reason, c.Message}
		if _, isRepeat := p.written.Get(key); isRepeat {
			return false
		}
		p.written.Set(key, nil, p.poll)
	}
	conditions.Set(obj, c)
	return true
}

// lateCreates is what a teardown waits for while [provider.mayStillAppear].
const lateCreates = "a create that may have been under way to show"

// mayStillAppear reports whether a create that began by the given time may yet make something.
// Another replica, or a process that has been killed since, may have sent it.
func (p provider) mayStillAppear(createsEndedAt time.Time) bool {
	return time.Since(createsEndedAt) < p.createLag
}

func (p provider) isShadow() bool { return p.clients != nil && p.clients.Base.ReadOnly }

// shadow runs a step, and logs its outcome in place of storing it.
func (p provider) shadow(ctx context.Context, run step) (ctrl.Result, error) {
	log := ctrl.LoggerFrom(ctx)
	waitingFor, err := run(ctx)
	switch {
	case errors.Is(err, stackit.ErrReadOnly):
		log.Info("Shadow run: would write", "write", err.Error())
	case err != nil:
		log.Info("Shadow run: would fail", "error", err.Error())
		return p.requeue("", err)
	case waitingFor != "":
		log.Info("Shadow run: would wait", "for", waitingFor)
	default:
		log.Info("Shadow run: would change nothing")
	}
	return ctrl.Result{}, nil
}

func outcome(condition, waitingFor string, failure error) metav1.Condition {
	c := metav1.Condition{Type: condition, Status: metav1.ConditionFalse}
	switch {
	case stackit.IsRetryable(failure):
		c.Reason = "Retrying"
		c.Message = failure.Error()
	case errors.Is(failure, stackit.ErrResourceExhausted):
		c.Reason = "ResourceExhausted"
		c.Message = failure.Error()
	case errors.Is(failure, stackit.ErrNotFound):
		c.Reason = "Gone"
		c.Message = failure.Error()
	case errors.Is(failure, stackit.ErrSpecMismatch):
		c.Reason = "SpecMismatch"
		c.Message = failure.Error()
	case failure != nil:
		c.Reason = "Failed"
		c.Message = failure.Error()
	case waitingFor != "":
		c.Reason = "Waiting"
		c.Message = "Waiting for " + waitingFor
	default:
		c.Status = metav1.ConditionTrue
		c.Reason = clusterv1.ReadyReason
	}
	return c
}

// requeue polls for what will pass by itself. Other failures get the work queue's
// growing back-off.
func (p provider) requeue(waitingFor string, failure error) (ctrl.Result, error) {
	switch {
	case stackit.IsRetryable(failure):
		if e, ok := errors.AsType[*stackit.Error](failure); ok {
			return ctrl.Result{RequeueAfter: max(p.poll, e.RetryAfter)}, nil
		}
	case failure != nil || waitingFor == "":
		return ctrl.Result{}, failure
	}
	return ctrl.Result{RequeueAfter: p.poll}, nil
}

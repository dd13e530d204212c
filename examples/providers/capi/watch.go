package capi

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/stackit"
)

// serverWatches is to servers what an informer is to objects. It runs one watch for each
// Cluster that has machines, keeps what those report, and queues a machine when its server
// changes. It is a source for the controller.
type serverWatches struct {
	// trustFor is how long a reconcile's own call stands in for the watch.
	trustFor time.Duration

	mu sync.Mutex
	// ctx and queue are nil until the controller starts.
	ctx      context.Context //nolint:containedctx // The watches outlive the reconcile that starts them.
	queue    workqueue.TypedInterface[ctrl.Request]
	clusters map[client.ObjectKey]*clusterWatch
	machines map[client.ObjectKey]*watchedMachine
}

type clusterWatch struct {
	key   client.ObjectKey
	cloud *stackit.Client
	stop  context.CancelFunc
	// latest and machines are by server ID.
	latest   map[string]stackit.ServerEvent
	machines map[string]sets.Set[client.ObjectKey]
	// queuedAllAt is when all the machines were last queued.
	startedAt, failedAt, queuedAllAt time.Time
}

// A serverRef names a machine's server, and the label that its twins would share.
type serverRef struct{ id, machineUID string }

type watchedMachine struct {
	cluster *clusterWatch
	server  serverRef
	// read is the server as a reconcile read or created it, at readAt.
	read   *stackit.Server
	readAt time.Time
	// teardownAt is when a reconcile last advanced the teardown.
	teardownAt time.Time
}

// A serverView is what is known of a machine's server without a request.
type serverView struct {
	// ServerEvent has no Server if nothing recent is known.
	stackit.ServerEvent
	// isWatched is whether a change will bring a reconcile.
	isWatched bool
	// staleIn is for how much longer a server that is not watched stands.
	staleIn time.Duration
	// isTearingDown is whether the teardown was advanced so recently that the watch will tell more.
	isTearingDown bool
	// twinIDs are the other servers with the machine's identity.
	twinIDs []string
	// isFailing is whether the watch has failed of late, and so may have missed a twin.
	isFailing bool
}

func newServerWatches(trustFor time.Duration) *serverWatches {
	return &serverWatches{trustFor: trustFor, clusters: map[client.ObjectKey]*clusterWatch{}, machines: map[client.ObjectKey]*watchedMachine{}}
}

// Start implements a controller's source. The watches end with ctx.
func (w *serverWatches) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx = ctx
	w.queue = queue
	return nil
}

// follow makes sure that the machine's server is watched through cloud, and returns what is known of it.
func (w *serverWatches) follow(machine client.ObjectKey, server serverRef, cluster *clusterv1.Cluster, cloud *stackit.Client) serverView {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := client.ObjectKeyFromObject(cluster)
	known := w.machines[machine]
	if known != nil && (known.server != server || known.cluster.key != key) {
		w.forgetLocked(machine)
	}
	if w.clusters[key] == nil {
		w.clusters[key] = &clusterWatch{key: key, stop: func() {}, machines: map[string]sets.Set[client.ObjectKey]{}}
	}
	c := w.clusters[key]
	isFailing := time.Since(c.failedAt) < w.trustFor
	// Another client alone is no reason: the cache may merely have evicted the last one.
	mayHaveNewKey := isFailing && c.cloud != cloud && time.Since(c.startedAt) >= w.trustFor
	if w.ctx != nil && (c.cloud == nil || c.cloud.ProjectID() != cloud.ProjectID() || c.cloud.Region() != cloud.Region() || mayHaveNewKey) {
		w.restart(c, cloud, clusterIdentity(cluster))
	}
	if w.machines[machine] == nil {
		w.machines[machine] = &watchedMachine{cluster: c, server: server}
		c.machines[server.id] = c.machines[server.id].Clone().Insert(machine)
	}

	m := w.machines[machine]
	view := serverView{twinIDs: c.twinsOf(server), isFailing: isFailing}
	event, ok := c.latest[server.id]
	staleIn := time.Until(m.readAt.Add(w.trustFor))
	switch {
	case ok && (event.Deleted || event.Server.Ready() || !isFailing):
		// A ready server stands while the watch fails, or an outage would mark every machine as not ready.
		view.ServerEvent = event
		view.isWatched = true
		view.isTearingDown = time.Since(m.teardownAt) < w.trustFor
	case staleIn > 0:
		view.Server = m.read
		view.staleIn = staleIn
	default:
		view.staleIn = w.trustFor
	}
	return view
}

// followed returns the server that the machine last followed, or the zero value.
func (w *serverWatches) followed(machine client.ObjectKey) serverRef {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := w.machines[machine]
	if m == nil {
		return serverRef{}
	}
	return m.server
}

func (c *clusterWatch) twinsOf(server serverRef) (ids []string) {
	for id, event := range c.latest {
		if id != server.id && !event.Deleted && event.Server.Labels[machineUIDLabel] == server.machineUID {
			ids = append(ids, id)
		}
	}
	return ids
}

// restart queues the machines, since a new watch does not report what vanished before it began.
func (w *serverWatches) restart(c *clusterWatch, cloud *stackit.Client, identity stackit.Labels) {
	c.stop()
	ctx, stop := context.WithCancel(w.ctx)
	c.cloud = cloud
	c.stop = stop
	c.latest = map[string]stackit.ServerEvent{}
	c.startedAt = time.Now()
	c.failedAt = time.Time{}
	w.queueAll(c)
	go func() {
		for event, err := range cloud.WatchServers(ctx, stackit.WatchSpec{Labels: identity}) {
			w.mu.Lock()
			switch {
			case ctx.Err() != nil:
			case err != nil:
				ctrl.LoggerFrom(ctx).Error(err, "Watching servers", "Cluster", c.key)
				w.recordFailure(c)
			default:
				w.record(c, event, labels.Set(identity).AsSelector().Matches(labels.Set(event.Server.Labels)))
			}
			w.mu.Unlock()
		}
	}()
}

func (w *serverWatches) record(c *clusterWatch, event stackit.ServerEvent, stillMatches bool) {
	id := event.Server.ID
	c.latest[id] = event
	if !stillMatches || event.Deleted && c.machines[id] == nil {
		delete(c.latest, id)
	}
	for machine, m := range w.machines {
		if m.cluster == c && (m.server.id == id || m.server.machineUID == event.Server.Labels[machineUIDLabel]) {
			w.queue.Add(ctrl.Request{NamespacedName: machine})
		}
	}
}

// recordFailure queues the machines now and then. Those that wait for a change ask for
// themselves, and each reads the Secret, which may have a new key.
func (w *serverWatches) recordFailure(c *clusterWatch) {
	c.failedAt = time.Now()
	if time.Since(c.queuedAllAt) >= w.trustFor {
		w.queueAll(c)
	}
}

func (w *serverWatches) queueAll(c *clusterWatch) {
	c.queuedAllAt = time.Now()
	for _, machines := range c.machines {
		for machine := range machines {
			w.queue.Add(ctrl.Request{NamespacedName: machine})
		}
	}
}

// noteRead records a server that a reconcile has read or created.
func (w *serverWatches) noteRead(machine client.ObjectKey, server *stackit.Server) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := w.machines[machine]
	if m != nil {
		m.read = server
		m.readAt = time.Now()
	}
}

// noteTeardown records that a reconcile has advanced the machine's teardown.
func (w *serverWatches) noteTeardown(machine client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := w.machines[machine]
	if m != nil {
		m.teardownAt = time.Now()
	}
}

// forget drops a machine that is gone. The watch of its Cluster ends with the last one.
func (w *serverWatches) forget(machine client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forgetLocked(machine)
}

func (w *serverWatches) forgetLocked(machine client.ObjectKey) {
	m := w.machines[machine]
	if m == nil {
		return
	}
	c := m.cluster
	delete(w.machines, machine)
	if c.machines[m.server.id].Delete(machine).Len() > 0 {
		return
	}
	delete(c.machines, m.server.id)
	if c.latest[m.server.id].Deleted {
		delete(c.latest, m.server.id)
	}
	if len(c.machines) == 0 {
		c.stop()
		delete(w.clusters, c.key)
	}
}

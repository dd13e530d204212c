package capi

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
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
	machines map[string]client.ObjectKey
	failedAt time.Time
}

type watchedMachine struct {
	cluster  *clusterWatch
	serverID string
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
	// isTearingDown is whether the teardown was advanced so recently that the watch will tell more.
	isTearingDown bool
}

func newServerWatches(trustFor time.Duration) *serverWatches {
	return &serverWatches{trustFor: trustFor, clusters: map[client.ObjectKey]*clusterWatch{}, machines: map[client.ObjectKey]*watchedMachine{}}
}

// Start implements a controller's source. The watches end with ctx.
func (w *serverWatches) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx, w.queue = ctx, queue
	return nil
}

// follow makes sure that the machine's server is watched through cloud, and returns what is known of it.
func (w *serverWatches) follow(machine client.ObjectKey, serverID string, cluster *clusterv1.Cluster, cloud *stackit.Client) serverView {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := client.ObjectKeyFromObject(cluster)
	if m := w.machines[machine]; m != nil && (m.serverID != serverID || m.cluster.key != key) {
		w.forgetLocked(machine)
	}
	if w.clusters[key] == nil {
		w.clusters[key] = &clusterWatch{key: key, stop: func() {}, machines: map[string]client.ObjectKey{}}
	}
	c := w.clusters[key]
	if c.cloud != cloud && w.ctx != nil {
		w.restart(c, cloud, clusterIdentity(cluster)) // It is new, or its key was rotated.
	}
	if w.machines[machine] == nil {
		w.machines[machine], c.machines[serverID] = &watchedMachine{cluster: c, serverID: serverID}, machine
	}

	m := w.machines[machine]
	if event, ok := c.latest[serverID]; ok && (event.Deleted || time.Since(c.failedAt) >= w.trustFor) {
		return serverView{event, true, time.Since(m.teardownAt) < w.trustFor}
	}
	if time.Since(m.readAt) < w.trustFor {
		return serverView{ServerEvent: stackit.ServerEvent{Server: m.read}}
	}
	return serverView{}
}

// restart queues the machines, since a new watch does not report what vanished before it began.
func (w *serverWatches) restart(c *clusterWatch, cloud *stackit.Client, identity stackit.Labels) {
	c.stop()
	ctx, stop := context.WithCancel(w.ctx)
	c.cloud, c.stop, c.latest, c.failedAt = cloud, stop, map[string]stackit.ServerEvent{}, time.Time{}
	for _, machine := range c.machines {
		w.queue.Add(ctrl.Request{NamespacedName: machine})
	}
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
	machine, hasMachine := c.machines[id]
	if c.latest[id] = event; !stillMatches || event.Deleted && !hasMachine {
		delete(c.latest, id)
	}
	if hasMachine {
		w.queue.Add(ctrl.Request{NamespacedName: machine})
	}
}

// recordFailure queues the machines that wait for a change, so that they ask for themselves. It
// queues one in any case, whose reconcile reads the Secret and so notices a new key.
func (w *serverWatches) recordFailure(c *clusterWatch) {
	c.failedAt = time.Now()
	first := slices.Min(slices.Collect(maps.Keys(c.machines)))
	for id, machine := range c.machines {
		if event, ok := c.latest[id]; id == first || ok && !event.Server.Ready() {
			w.queue.Add(ctrl.Request{NamespacedName: machine})
		}
	}
}

// noteRead records a server that a reconcile has read or created.
func (w *serverWatches) noteRead(machine client.ObjectKey, server *stackit.Server) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if m := w.machines[machine]; m != nil {
		m.read, m.readAt = server, time.Now()
	}
}

// noteTeardown records that a reconcile has advanced the machine's teardown.
func (w *serverWatches) noteTeardown(machine client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if m := w.machines[machine]; m != nil {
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
	delete(c.machines, m.serverID)
	if c.latest[m.serverID].Deleted {
		delete(c.latest, m.serverID)
	}
	if len(c.machines) == 0 {
		c.stop()
		delete(w.clusters, c.key)
	}
}

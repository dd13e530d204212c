package e2e

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestMCMShadowRunOverTodaysMachines(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	w.cloud.AllowOnly(mcmRole...)
	adopted := w.machine("adopted")
	adopted.Spec.ProviderID = w.providerID(w.seedServer(adopted.Name, "workers"))
	w.create(adopted)
	out, err := w.command("--stackit-read-only").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "1 machines checked; the driver would change nothing")

	w.create(w.machine("new"))
	orphan := w.seedServer("orphan", "workers")
	out, err = w.command("--stackit-read-only").CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, "Machine .*-new: .*it would send CreateServer", string(out))
	assert.Contains(t, string(out), "MCM would delete "+w.providerID(orphan))
	assert.NotContains(t, string(out), userData)

	assert.Empty(t, w.cloud.Writes())
	version := adopted.ResourceVersion
	require.NoError(t, w.refresh(adopted))
	assert.Equal(t, version, adopted.ResourceVersion)
}

// startShadow runs the provider alone and read-only, and returns a function that waits for a line of its log.
func (w capiWorld) startShadow() (awaitLog func(pattern string) (log string)) {
	log := w.newLog()
	mgr, err := ctrl.NewManager(w.config, ctrl.Options{
		Scheme: w.kube.Scheme(), Logger: logr.FromSlogHandler(slog.NewTextHandler(log, nil)),
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{w.namespace: {}}},
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(w, err)
	clients := &stackit.ClientCache{Base: w.cloud.Config()}
	clients.Base.ReadOnly = true
	require.NoError(w, capi.Setup(mgr, capi.Options{Clients: clients}))
	ctx, cancel := context.WithCancel(w.Context())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	w.Cleanup(func() {
		cancel()
		assert.NoError(w, <-stopped)
	})
	return func(pattern string) (text string) {
		w.await("the log to have "+pattern, func(c *assert.CollectT) {
			data, err := os.ReadFile(log.Name())
			require.NoError(c, err)
			text = string(data)
			assert.True(c, regexp.MustCompile(pattern).MatchString(text))
		})
		return text
	}
}

func TestCAPIShadowRunOverALiveCluster(t *testing.T) {
	w := newCAPIWorld(t)
	stopReal := w.start()
	m := w.addControlPlane("prod-cp-a")
	target := stackit.Target{Name: "prod-cp-a", IP: w.awaitIP(m)}
	w.awaitPool(target)
	w.awaitReason(w.infra, capi.LoadBalancerReadyCondition, "Ready")

	w.cloud.ClearCalls()
	awaitLog := w.startShadow()
	awaitLog("would change nothing.*StackitMachine")
	assert.NotContains(t, awaitLog("would change nothing.*StackitCluster"), "would write")
	stopReal()
	assert.Empty(t, w.cloud.Writes())

	t.Log("the pool has drifted")
	targets := w.cloud.LoadBalancers()[0].Pools[0].Targets
	targets = append(targets, stackit.Target{Name: "stray", IP: netip.MustParseAddr("10.0.0.99")})
	pool := stackit.PoolRef{LoadBalancer: infraName + "-apiserver", Pool: "apiserver"}
	_, err := w.cloud.Client().SetTargets(t.Context(), pool, stackit.TargetSet{Targets: targets})
	require.NoError(t, err)
	w.cloud.ClearCalls()
	w.poke(w.infra)
	require.NoError(t, w.refresh(w.infra))
	version := w.infra.ResourceVersion
	awaitLog("would write.*it would send UpdateTargetPool")
	assert.Empty(t, w.cloud.Writes())
	require.NoError(t, w.refresh(w.infra))
	assert.Equal(t, version, w.infra.ResourceVersion)
}

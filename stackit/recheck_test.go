package stackit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var slowBoot = fake.Options{BootTime: 90 * time.Second}

func TestADeleteDoubtsA404ForANewServer(t *testing.T) {
	simulateEach(t, slowBoot, map[string]bool{"readable": true, "unreadable": false}, func(t *testing.T, w *world, isReadable bool) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		if !isReadable {
			w.Inject(fake.Fault{Op: fake.OpGetServer, Effect: fake.APIError(403, "")})
		}
		time.AfterFunc(5*time.Second, w.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.APIError(404, "")}))
		require.NoError(t, w.client.DeleteServer(w.ctx, id))
		time.Sleep(time.Hour)
		assert.Empty(t, w.Servers())
	})
}

func TestAnUpdateDoubtsA404ForANewServer(t *testing.T) {
	simulate(t, slowBoot, func(t *testing.T, w *world) {
		spec := w.spec("a")
		w.ensure(spec, stackit.Created)
		spec.Labels["more"] = "x"
		w.Inject(fake.Fault{Op: fake.OpUpdateServer, Count: 2, Effect: fake.APIError(404, "")})
		w.ensure(spec, stackit.Updated)
		assert.Equal(t, "x", w.Servers()[0].Labels["more"])
	})
}

func TestAWriteThatIsSentOnceStartsAgainAfterADoubted404(t *testing.T) {
	simulate(t, fake.Options{LoadBalancerTime: time.Minute}, func(t *testing.T, w *world) {
		name := made(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec())).Name
		lift := w.Inject(fake.Fault{WritesOnly: true, Effect: fake.APIError(404, "")})
		assert.ErrorIs(t, w.client.DeleteLoadBalancer(w.ctx, name), stackit.ErrNotReady)

		lift()
		w.Inject(fake.Fault{WritesOnly: true, Count: 1, Effect: fake.APIError(404, "")})
		require.NoError(t, w.client.DeleteLoadBalancer(w.ctx, name))
		time.Sleep(time.Hour)
		assert.Empty(t, w.LoadBalancers())
	})
}

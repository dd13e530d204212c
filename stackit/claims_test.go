package stackit_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// TestEveryMethod shows that a write keeps what it refers to. These tests are about the other order,
// and about how a resource is named.

func TestACreateWaitsForTheDeleteOfWhatItNamesByAnAlias(t *testing.T) {
	type race struct{ remove, create func() error }
	simulateEach(t, fake.Options{}, map[string]func(*world) race{
		"a group's name": func(w *world) race {
			id := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"}).ID
			spec := w.spec("a")
			spec.SecurityGroups = []string{"nodes"}
			return race{
				func() error { return w.client.DeleteSecurityGroup(w.ctx, id) },
				func() error { return errOf(w.client.EnsureServer(w.ctx, spec)) },
			}
		},
		"an address": func(w *world) race {
			ip := w.SeedPublicIP(stackit.PublicIPSpec{})
			spec := w.balancerSpec()
			spec.StaticIP = ip.IP
			return race{
				func() error { return w.client.DeletePublicIP(w.ctx, ip.ID) },
				func() error { return errOf(w.client.EnsureLoadBalancer(w.ctx, spec)) },
			}
		},
	}, func(t *testing.T, w *world, seed func(*world) race) {
		r := seed(w)
		w.Inject(fake.Fault{WritesOnly: true, Count: 1, Effect: fake.Delay(time.Second)})
		go func() { assert.NoError(t, r.remove()) }()
		synctest.Wait()
		_ = r.create()
		writes := w.Writes()
		require.Len(t, writes, 2)
		assert.Equal(t, time.Second, writes[1].Time.Sub(writes[0].Time))
	})
}

func TestAClaimByNameKeepsNoOtherGroupUnlessItsNameIsHidden(t *testing.T) {
	simulateEach(t, fake.Options{BootTime: time.Minute}, map[string]bool{"visible": false, "hidden": true}, func(t *testing.T, w *world, isHidden bool) {
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		other := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "other"}).ID
		spec := w.spec("a")
		spec.SecurityGroups = []string{"nodes"}
		w.ensure(spec, stackit.Created)
		if !isHidden {
			assert.NoError(t, w.client.DeleteSecurityGroup(w.ctx, other))
			return
		}
		for _, op := range []fake.Op{fake.OpGetSecurityGroup, fake.OpListSecurityGroups} {
			w.Inject(fake.Fault{Op: op, Effect: fake.APIError(http.StatusForbidden, "")})
		}
		assert.ErrorIs(t, w.client.DeleteSecurityGroup(w.ctx, other), stackit.ErrInUse)
		time.Sleep(time.Minute)
		assert.NoError(t, w.client.DeleteSecurityGroup(w.ctx, other))
	})
}

func TestAPendingBalancerKeepsAnAddressThatIsNotListedYet(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		ip := made(w.client.EnsurePublicIP(w.ctx, stackit.PublicIPSpec{Identity: cluster}))
		spec := w.balancerSpec()
		spec.StaticIP = ip.IP
		w.Inject(fake.Fault{Op: fake.OpCreateLoadBalancer, Effect: fake.LandLate(20 * time.Second)})
		require.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), stackit.ErrOutcomeUnknown)
		assert.ErrorIs(t, w.client.DeletePublicIP(w.ctx, ip.ID), stackit.ErrInUse)
	})
}

func TestAnAccountsKeyPairsAreSharedByItsProjects(t *testing.T) {
	simulate(t, fake.Options{RequireAuth: true, BootTime: time.Minute}, func(t *testing.T, w *world) {
		cache := &stackit.ClientCache{Base: w.Config()}
		w.client = w.cached(cache, w.IssueKey())
		w.AddProject(absentID, "eu02")
		elsewhere, err := cache.Get(absentID, "eu02", w.IssueKey())
		require.NoError(t, err)

		key := stackit.KeyPairSpec{Name: "ssh", PublicKey: publicKey}
		w.Inject(fake.Fault{Op: fake.OpCreateKeyPair, Count: 1, Effect: fake.LandLate(10 * time.Second)})
		require.ErrorIs(t, errOf(w.client.EnsureKeyPair(w.ctx, key)), stackit.ErrOutcomeUnknown)
		assert.ErrorIs(t, elsewhere.DeleteKeyPair(w.ctx, key.Name), stackit.ErrOutcomeUnknown)

		time.Sleep(10 * time.Second)
		spec := w.spec("a")
		spec.KeyPairName = key.Name
		id := w.ensure(spec, stackit.Created).ID
		assert.ErrorIs(t, elsewhere.DeleteKeyPair(w.ctx, key.Name), stackit.ErrInUse)
		require.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id)))
		assert.NoError(t, elsewhere.DeleteKeyPair(w.ctx, key.Name))
	})
}

func TestAWriteThatWaitsForADeleteHoldsNoLock(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec(target("a", 1))
		spec.StaticIP = w.SeedPublicIP(stackit.PublicIPSpec{}).IP
		require.NoError(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec)))
		other := w.SeedPublicIP(stackit.PublicIPSpec{})
		w.Inject(fake.Fault{Op: fake.OpDeletePublicIP, Effect: fake.Delay(20 * time.Second)})

		spec.SourceRanges = prefixes("192.0.2.0/24")
		concurrently(3, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			switch i {
			case 0:
				assert.NoError(t, w.client.DeletePublicIP(w.ctx, other.ID))
			case 1:
				assert.NoError(t, errOf(w.client.UpdateLoadBalancer(w.ctx, spec)))
			case 2:
				add := func() { assert.NoError(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)}))) }
				assert.Less(t, elapsed(add), 5*time.Second)
			}
		})
	})
}

// The resource gets its user while the reply that shows it detached is on its way.
func TestADeleteDoesNotRestOnAReadFromBeforeAClaimEnded(t *testing.T) {
	type race struct {
		create, remove             func() error
		createOp, readOp, deleteOp fake.Op
		want                       error
	}
	forNIC := func(w *world, want error, remove func(nicID string) error) race {
		nic, _, err := w.client.EnsureNIC(w.ctx, stackit.NICSpec{Identity: identity("old"), NetworkID: w.network})
		require.NoError(w.t, err)
		spec := w.spec("a")
		spec.NetworkID = ""
		spec.NICIDs = []string{nic.ID}
		return race{
			create:   func() error { return errOf(w.client.EnsureServer(w.ctx, spec)) },
			remove:   func() error { return remove(nic.ID) },
			createOp: fake.OpCreateServer, readOp: fake.OpGetProjectNIC, deleteOp: fake.OpDeleteNic,
			want: want,
		}
	}
	simulateEach(t, fake.Options{}, map[string]func(*world) race{
		"DeleteNIC": func(w *world) race {
			return forNIC(w, stackit.ErrInUse, func(id string) error { return w.client.DeleteNIC(w.ctx, id) })
		},
		"a teardown": func(w *world) race {
			teardown := stackit.Teardown{Identity: identity("old"), NetworkID: w.network}
			return forNIC(w, nil, func(string) error { return errOf(w.client.AdvanceServerTeardown(w.ctx, teardown)) })
		},
		"a claim by address": func(w *world) race {
			ip := w.SeedPublicIP(stackit.PublicIPSpec{Identity: identity("ip")})
			spec := w.balancerSpec(target("x", 1))
			spec.StaticIP = ip.IP
			return race{
				create:   func() error { return errOf(w.client.EnsureLoadBalancer(w.ctx, spec)) },
				remove:   func() error { return w.client.DeletePublicIP(w.ctx, ip.ID) },
				createOp: fake.OpCreateLoadBalancer, readOp: fake.OpGetPublicIP, deleteOp: fake.OpDeletePublicIP,
				want: stackit.ErrInUse,
			}
		},
	}, func(t *testing.T, w *world, setUp func(*world) race) {
		r := setUp(w)
		w.Inject(fake.Fault{Op: r.createOp, Effect: fake.Delay(5 * time.Second)})
		concurrently(2, func(i int) {
			if i == 0 {
				assert.NoError(t, r.create())
				return
			}
			time.Sleep(time.Second)
			w.Inject(fake.Fault{Op: r.readOp, Count: 1, AfterCommit: true, Effect: fake.Delay(20 * time.Second)})
			assert.ErrorIs(t, r.remove(), r.want)
		})
		assert.Empty(t, w.Calls(r.deleteOp))
	})
}

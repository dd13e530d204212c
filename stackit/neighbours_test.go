package stackit_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// updatesOnce requires that a call reports an update, and that a repeat writes nothing.
func (w *world) updatesOnce(call func() (stackit.Change, error)) {
	w.t.Helper()
	for _, want := range []stackit.Change{stackit.Updated, stackit.Unchanged} {
		w.ClearCalls()
		change, err := call()
		require.NoError(w.t, err)
		require.Equal(w.t, want, change)
		require.Equal(w.t, want == stackit.Unchanged, len(w.Writes()) == 0)
		time.Sleep(time.Minute)
	}
}

func TestANetworksNameserversAndEgressAddress(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		a, b := netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.1")
		for _, want := range [][]netip.Addr{{a, b}, {b}, nil} {
			w.updatesOnce(func() (stackit.Change, error) { return w.client.SetNameservers(w.ctx, w.network, want) })
			network, err := w.client.GetNetwork(w.ctx, w.network)
			require.NoError(t, err)
			assert.Equal(t, want, network.Nameservers)
			assert.True(t, network.EgressIP.IsValid())
			assert.Equal(t, w.Networks()[0], network)
		}
		assert.ErrorIs(t, errOf(w.client.SetNameservers(w.ctx, absentID, nil)), stackit.ErrNetworkNotFound)
		assert.ErrorIs(t, errOf(w.client.SetNameservers(w.ctx, w.network, []netip.Addr{a, a, a, a})), stackit.ErrInvalid)
	})
}

func TestAKeyPairIsComparedWithoutItsComment(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.KeyPairSpec{Name: "a@b.c", PublicKey: "\ufeff" + publicKey + " me@host\r\n"}
		made, _, err := w.client.EnsureKeyPair(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, []*stackit.KeyPair{made}, w.KeyPairs())
		spec.PublicKey, spec.Labels = publicKey, clusterA
		w.updatesOnce(func() (stackit.Change, error) { return changeOf(w.client.EnsureKeyPair(w.ctx, spec)) })

		spec.PublicKey = publicKey[:len(publicKey)-1] + "g"
		assert.ErrorIs(t, errOf(changeOf(w.client.EnsureKeyPair(w.ctx, spec))), stackit.ErrSpecMismatch)
		require.NoError(t, w.client.DeleteKeyPair(w.ctx, spec.Name))
		require.NoError(t, w.client.DeleteKeyPair(w.ctx, spec.Name))
		assert.ErrorIs(t, errOf(w.client.GetKeyPair(w.ctx, spec.Name)), stackit.ErrKeyPairNotFound)
		assert.NoError(t, errOf(changeOf(w.client.EnsureKeyPair(w.ctx, spec))))

		spec.PublicKey = "-----BEGIN OPENSSH PRIVATE KEY-----\nsecret"
		assert.ErrorContains(t, spec.Validate(), "PublicKey")
		assert.NotContains(t, spec.Validate().Error(), "secret")
		assert.ErrorIs(t, w.client.DeleteKeyPair(w.ctx, ".."), stackit.ErrInvalid)
	})
}

func TestWritersOfOneGroupKeepEachOthersRules(t *testing.T) {
	simulate(t, fake.Options{Latency: time.Second}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{})
		rule := func(i int) []stackit.Rule {
			return []stackit.Rule{{Direction: stackit.Ingress, Protocol: "tcp", Ports: stackit.PortRange{Min: uint16(1 + i)}, RemoteGroupID: group.ID}}
		}
		// Each rule has two writers, each in a process of its own.
		concurrently(10, func(i int) { assert.NoError(t, errOf(w.Client().AddSecurityGroupRules(w.ctx, group.ID, rule(i/2)))) })
		require.Len(t, w.SecurityGroups()[0].Rules, len(group.Rules)+5)
		w.updatesOnce(func() (stackit.Change, error) { return w.client.RemoveSecurityGroupRules(w.ctx, group.ID, rule(0)) })
		assert.Len(t, w.SecurityGroups()[0].Rules, len(group.Rules)+4)
		w.updatesOnce(func() (stackit.Change, error) { return w.client.AddSecurityGroupRules(w.ctx, group.ID, rule(0)) })
	})
}

func TestAServersNICHasItsPublicIPAndNetworkName(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id, ip := w.SeedServer(w.spec("a")).ID, w.SeedPublicIP(stackit.PublicIPSpec{})
		require.NoError(t, errOf(w.client.AttachPublicIP(w.ctx, id, ip.ID)))
		server, err := w.client.GetServer(w.ctx, id)
		require.NoError(t, err)
		assert.Equal(t, ip.IP, server.NICs[0].PublicIP)
		assert.Equal(t, w.Networks()[0].Name, server.NICs[0].NetworkName)
	})
}

func TestAVolumeIsAttachedGrownAndDetached(t *testing.T) {
	simulate(t, fake.Options{VolumeTime: 5 * time.Second}, func(t *testing.T, w *world) {
		c, ctx, servers, id := w.client, w.ctx, w.seedFleet(2), w.SeedVolume(stackit.VolumeSpec{SizeGB: 10}).ID
		w.Inject(fake.Fault{Op: fake.OpAddVolumeToServer, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		assert.ErrorIs(t, errOf(c.AttachVolume(ctx, servers[0].ID, id)), stackit.ErrNotReady, "it is being attached")
		assert.ErrorIs(t, errOf(c.GrowVolume(ctx, id, 20)), stackit.ErrNotReady)
		time.Sleep(time.Minute)
		assert.Len(t, w.Writes(), 1)
		assert.ErrorIs(t, errOf(c.AttachVolume(ctx, servers[1].ID, id)), stackit.ErrInUse)

		w.updatesOnce(func() (stackit.Change, error) { return c.GrowVolume(ctx, id, 20) })
		require.NoError(t, errOf(c.GrowVolume(ctx, id, 5)))
		require.NoError(t, errOf(c.DetachVolume(ctx, servers[1].ID, id)))
		assert.ErrorIs(t, errOf(c.DetachVolume(ctx, servers[0].ID, servers[0].BootVolumeID)), stackit.ErrInUse)
		assert.Empty(t, w.Writes())

		w.updatesOnce(func() (stackit.Change, error) { return c.DetachVolume(ctx, servers[0].ID, id) })
		assert.ErrorIs(t, errOf(c.AttachVolume(ctx, absentID, id)), stackit.ErrServerNotFound)
		w.updatesOnce(func() (stackit.Change, error) { return c.AttachVolume(ctx, servers[1].ID, id) })
		require.NoError(t, c.TeardownServer(ctx, stackit.Teardown{ServerID: servers[1].ID}))
		volume, err := c.GetVolume(ctx, id)
		require.NoError(t, err, "it outlives the server")
		assert.Equal(t, 20, volume.SizeGB)
	})
}

func TestAServerThatIsFullOfVolumesIsAQuota(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			_, err = w.client.AttachVolume(w.ctx, id, w.SeedVolume(stackit.VolumeSpec{}).ID)
		}
		assert.ErrorIs(t, err, stackit.ErrQuotaExceeded)
	})
}

func TestEachSettingOfAServiceBalancerIsCreatedUpdatedAndCompared(t *testing.T) {
	push := stackit.PushEndpoint{URL: "https://metrics.example/push", CredentialID: "credentials-1"}
	simulateEach(t, fake.Options{}, map[string]func(*stackit.LoadBalancerSpec){
		"TCP timeout": func(s *stackit.LoadBalancerSpec) { s.Listeners[0].IdleTimeout = 1500 * time.Millisecond },
		"UDP timeout": func(s *stackit.LoadBalancerSpec) {
			s.Listeners[0].Protocol, s.Listeners[0].IdleTimeout = stackit.ListenerUDP, 2*time.Minute
		},
		"metrics":     func(s *stackit.LoadBalancerSpec) { s.Observability = &stackit.Observability{Metrics: push} },
		"logs":        func(s *stackit.LoadBalancerSpec) { s.Observability = &stackit.Observability{Logs: push} },
		"persistence": func(s *stackit.LoadBalancerSpec) { s.Pools[0].SessionPersistence = true },
		"node port":   func(s *stackit.LoadBalancerSpec) { s.Pools[0].Port++ },
		"no check":    func(s *stackit.LoadBalancerSpec) { s.Pools[0].HealthCheck.Disabled = true },
		"targets":     func(s *stackit.LoadBalancerSpec) { s.Pools[0].Targets[0].IP = s.Pools[0].Targets[0].IP.Next() },
		"another pool": func(s *stackit.LoadBalancerSpec) {
			s.Pools[0].Name, s.Listeners[0].Pool = "web", "web"
		},
	}, func(t *testing.T, w *world, change func(*stackit.LoadBalancerSpec)) {
		exact := func(name string) stackit.LoadBalancerSpec {
			spec := w.serviceBalancer(name)
			spec.ExactPools, spec.NoTargetSecurityGroup, spec.Observability = true, true, &stackit.Observability{}
			return spec
		}
		plain, changed, born := exact("a"), exact("a"), exact("b")
		change(&changed)
		change(&born)
		for _, spec := range []stackit.LoadBalancerSpec{plain, born} {
			lb, _, err := w.client.EnsureLoadBalancer(w.ctx, spec)
			require.NoError(t, err)
			assert.True(t, lb.Satisfies(spec))
		}
		assert.False(t, w.LoadBalancers()[0].Satisfies(changed))
		w.updatesOnce(func() (stackit.Change, error) { return changeOf(w.client.UpdateLoadBalancer(w.ctx, changed)) })
		lb, err := w.client.GetLoadBalancer(w.ctx, "a")
		require.NoError(t, err)
		assert.Equal(t, w.LoadBalancers()[0], lb)
		assert.True(t, lb.Satisfies(changed))
		assert.True(t, lb.EphemeralIP)

		require.NoError(t, errOf(changeOf(w.client.UpdateLoadBalancer(w.ctx, plain))))
		assert.True(t, w.LoadBalancers()[0].Satisfies(plain))
	})
}

func TestExactPoolsNeitherEmptyAPoolNorStrandAListener(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.serviceBalancer("a")
		want := w.SeedLoadBalancer(spec).Pools[0].Targets
		spec.ExactPools, spec.Listeners, spec.Pools[0].Targets = true, nil, nil
		w.updatesOnce(func() (stackit.Change, error) { return changeOf(w.client.UpdateLoadBalancer(w.ctx, spec)) })
		assert.Equal(t, want, w.LoadBalancers()[0].Pools[0].Targets)

		spec.Pools[0].Name = "other"
		assert.ErrorContains(t, errOf(changeOf(w.client.UpdateLoadBalancer(w.ctx, spec))), "which the listener on port 80 uses")
		spec.Pools, spec.NoTargetSecurityGroup = nil, true
		assert.ErrorIs(t, errOf(changeOf(w.client.UpdateLoadBalancer(w.ctx, spec))), stackit.ErrInvalid)
		spec.ExactPools = false
		assert.ErrorIs(t, errOf(changeOf(w.client.UpdateLoadBalancer(w.ctx, spec))), stackit.ErrSpecMismatch)
		assert.Empty(t, w.Writes())
	})
}

func TestAnEphemeralAddressIsMadeStatic(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.serviceBalancer("a")
		lb := w.SeedLoadBalancer(spec)
		spec.StaticIP, spec.Pools = lb.ExternalIP, nil
		assert.False(t, lb.Satisfies(spec))
		w.updatesOnce(func() (stackit.Change, error) { return changeOf(w.client.UpdateLoadBalancer(w.ctx, spec)) })
		assert.True(t, w.LoadBalancers()[0].Satisfies(spec))
		require.NoError(t, w.client.DeleteLoadBalancer(w.ctx, "a"))
		assert.Equal(t, spec.StaticIP, w.PublicIPs()[0].IP)
	})
}

func TestACredentialStaysWhileABalancerUsesIt(t *testing.T) {
	simulate(t, fake.Options{LoadBalancerServiceOnDemand: true}, func(t *testing.T, w *world) {
		assert.ErrorIs(t, errOf(w.client.GetLoadBalancerCredential(w.ctx, "absent")), stackit.ErrLoadBalancerCredentialNotFound)
		assert.ErrorIs(t, errOf(changeOf(w.client.UpdateLoadBalancerCredential(w.ctx, credentialSpec("a")))), stackit.ErrLoadBalancerCredentialNotFound)
		w.SeedLoadBalancer(w.serviceBalancer("other"))
		id, spec := w.SeedLoadBalancerCredential(credentialSpec("a")).ID, w.serviceBalancer("a")
		spec.Observability = &stackit.Observability{Logs: stackit.PushEndpoint{URL: "https://logs.example", CredentialID: id}}
		w.SeedLoadBalancer(spec)
		assert.ErrorIs(t, w.client.DeleteLoadBalancerCredential(w.ctx, id), stackit.ErrInUse)
		assert.Empty(t, w.Writes())
		require.NoError(t, w.Remove("a"))
		require.NoError(t, w.client.DeleteLoadBalancerCredential(w.ctx, id))
		assert.Empty(t, w.LoadBalancerCredentials())
	})
}

func TestAPasswordReachesTheCloudAndNoError(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := credentialSpec("a")
		w.SeedLoadBalancerCredential(spec)
		require.NoError(t, errOf(changeOf(w.client.UpdateLoadBalancerCredential(w.ctx, spec))))
		assert.Contains(t, string(w.Bodies(fake.OpUpdateCredentials)[0]), spec.Password)

		w.Inject(fake.Fault{WritesOnly: true, Effect: fake.APIError(http.StatusBadRequest, "bad: "+spec.Password)})
		refused := errOf(changeOf(w.client.UpdateLoadBalancerCredential(w.ctx, spec)))
		w.reconfigure(func(c *stackit.Config) { c.ReadOnly = true })
		described := errOf(changeOf(w.client.UpdateLoadBalancerCredential(w.ctx, spec)))
		assert.ErrorContains(t, refused, "bad: ")
		assert.ErrorContains(t, described, spec.Username)
		assert.NotContains(t, fmt.Sprintf("%v %v %+v %#v", refused, described, spec, spec), spec.Password)
	})
}

func TestAVolumeThatIsBeingAttachedIsNotReportedDetached(t *testing.T) {
	simulate(t, fake.Options{VolumeTime: 5 * time.Second}, func(t *testing.T, w *world) {
		server, id := w.SeedServer(w.spec("a")).ID, w.SeedVolume(stackit.VolumeSpec{SizeGB: 10}).ID
		require.NoError(t, errOf(w.client.AttachVolume(w.ctx, server, id)))
		require.ErrorIs(t, errOf(w.client.DetachVolume(w.ctx, server, id)), stackit.ErrNotReady)
		time.Sleep(time.Minute)
		change, err := w.client.DetachVolume(w.ctx, server, id)
		require.NoError(t, err)
		assert.Equal(t, stackit.Updated, change)
	})
}

func TestDeletingACredentialListsNoCredentials(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Minute}, func(t *testing.T, w *world) {
		c, _, err := w.client.EnsureLoadBalancerCredential(w.ctx, credentialSpec("a"))
		require.NoError(t, err)
		spec := w.serviceBalancer("a")
		spec.Observability = &stackit.Observability{Logs: stackit.PushEndpoint{URL: "https://logs.example", CredentialID: c.ID}}
		require.NoError(t, errOf(changeOf(w.client.EnsureLoadBalancer(w.ctx, spec))))
		w.ClearCalls()
		assert.ErrorIs(t, w.client.DeleteLoadBalancerCredential(w.ctx, c.ID), stackit.ErrInUse)
		assert.Empty(t, w.Calls(fake.OpListCredentials))
		assert.Empty(t, w.Writes())
	})
}

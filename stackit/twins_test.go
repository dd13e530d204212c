package stackit_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// process returns a client that shares nothing with the others.
func (w *world) process() *stackit.Client {
	config := w.Config()
	config.Observer = onlyDocumentedCalls(w.t)
	client, err := stackit.New(config)
	require.NoError(w.t, err)
	return client
}

// untilDone calls again after a retryable error, as a controller does.
func untilDone(call func() error) error {
	for range 100 {
		err := call()
		if !stackit.IsRetryable(err) {
			return err
		}
		time.Sleep(5 * time.Second)
	}
	return errors.New("it never ends")
}

func withListLag(seed int, lag time.Duration) fake.Options {
	options := fake.Realistic()
	options.Seed = uint64(seed)
	options.ListLag = lag
	return options
}

func (w *world) serverIDs() (ids []string) {
	for _, server := range w.Servers() {
		if server.Status != stackit.ServerStatusDeleting {
			ids = append(ids, server.ID)
		}
	}
	return ids
}

// makeTwins has a process create a server and die, and then the world's client create another before
// lists show the first. It needs a list lag of more than 2 s.
func (w *world) makeTwins(spec stackit.ServerSpec) (orphan, own *stackit.Server) {
	orphan, _, err := w.process().EnsureServer(w.ctx, spec)
	require.NoError(w.t, err)
	time.Sleep(2 * time.Second)
	return orphan, w.ensure(spec, stackit.Created)
}

func TestProcessesThatProvisionOneIdentityAllGetOneServer(t *testing.T) {
	for seed := range 120 {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		processes := 2 + seed%3
		options := withListLag(seed, time.Duration(seed%11)*time.Second)
		isQuick := seed%4 == 0
		if isQuick {
			options.BootTime = 0
			options.BootSpread = 0
		}
		simulate(t, options, func(t *testing.T, w *world) {
			starts := make([]time.Duration, processes)
			for i := range starts {
				starts[i] = time.Duration(random.Int64N(int64(options.ListLag + 40*time.Millisecond)))
			}
			ids := make([]string, processes)
			changes := make([]stackit.Change, processes)
			concurrently(processes, func(i int) {
				time.Sleep(starts[i])
				client := w.process()
				provision := func() error {
					server, change, err := client.ProvisionServer(w.ctx, w.spec("m"))
					if err == nil {
						ids[i] = server.ID
						changes[i] = change
					}
					return err
				}
				if isQuick {
					assert.NoError(t, untilDone(provision), "seed %d", seed)
				} else {
					assert.NoError(t, provision(), "seed %d: one call sits out the race", seed)
				}
			})
			require.Len(t, w.serverIDs(), 1, "seed %d", seed)
			for _, id := range ids {
				assert.Equal(t, w.serverIDs()[0], id, "seed %d", seed)
			}
			assert.Contains(t, changes, stackit.Created, "seed %d", seed)
		})
	}
}

// An ensurer ensures one resource of its kind, and counts those that exist.
type ensurer struct {
	ensure func(context.Context, *world, *stackit.Client, string) (string, error)
	count  func(*world) int
}

func idOf[R any](id func(R) string) func(R, stackit.Change, error) (string, error) {
	return func(r R, _ stackit.Change, err error) (string, error) {
		if err != nil {
			return "", err
		}
		return id(r), nil
	}
}

var ensurers = map[string]ensurer{
	"server": {
		func(ctx context.Context, w *world, c *stackit.Client, id string) (string, error) {
			spec := w.spec("m")
			spec.ID = id
			return idOf(func(s *stackit.Server) string { return s.ID })(c.EnsureServer(ctx, spec))
		},
		func(w *world) int { return len(w.Servers()) },
	},
	"NIC": {
		func(ctx context.Context, w *world, c *stackit.Client, id string) (string, error) {
			spec := stackit.NICSpec{ID: id, Identity: identity("m"), NetworkID: w.network}
			return idOf(func(n *stackit.NIC) string { return n.ID })(c.EnsureNIC(ctx, spec))
		},
		func(w *world) (n int) {
			for _, nic := range w.NICs() {
				n += len(nic.Labels)
			}
			return n
		},
	},
	"network": {
		func(ctx context.Context, _ *world, c *stackit.Client, id string) (string, error) {
			spec := stackit.NetworkSpec{ID: id, Name: "m", Identity: identity("m"), Prefix: netip.MustParsePrefix("10.1.0.0/24")}
			return idOf(func(n *stackit.Network) string { return n.ID })(c.EnsureNetwork(ctx, spec))
		},
		func(w *world) int { return len(w.Networks()) - 1 },
	},
	"volume": {
		func(ctx context.Context, _ *world, c *stackit.Client, id string) (string, error) {
			spec := stackit.VolumeSpec{ID: id, Identity: identity("m"), Zone: "eu01-1", SizeGB: 10}
			return idOf(func(v *stackit.Volume) string { return v.ID })(c.EnsureVolume(ctx, spec))
		},
		func(w *world) int { return len(w.Volumes()) },
	},
	"group": {
		func(ctx context.Context, _ *world, c *stackit.Client, id string) (string, error) {
			spec := stackit.SecurityGroupSpec{ID: id, Name: "m", Identity: identity("m")}
			return idOf(func(g *stackit.SecurityGroup) string { return g.ID })(c.EnsureSecurityGroup(ctx, spec))
		},
		func(w *world) int { return len(w.SecurityGroups()) },
	},
	"group by name": {
		func(ctx context.Context, _ *world, c *stackit.Client, id string) (string, error) {
			spec := stackit.SecurityGroupSpec{ID: id, Name: "m", IdentityByName: true}
			return idOf(func(g *stackit.SecurityGroup) string { return g.ID })(c.EnsureSecurityGroup(ctx, spec))
		},
		func(w *world) int { return len(w.SecurityGroups()) },
	},
	"public IP": {
		func(ctx context.Context, _ *world, c *stackit.Client, id string) (string, error) {
			spec := stackit.PublicIPSpec{ID: id, Identity: identity("m")}
			return idOf(func(ip *stackit.PublicIP) string { return ip.ID })(c.EnsurePublicIP(ctx, spec))
		},
		func(w *world) int { return len(w.PublicIPs()) },
	},
	"credential by name": {
		func(ctx context.Context, _ *world, c *stackit.Client, id string) (string, error) {
			spec := stackit.LoadBalancerCredentialSpec{ID: id, Name: "m", Username: "u", Password: "p"}
			return idOf(func(c *stackit.LoadBalancerCredential) string { return c.ID })(c.EnsureLoadBalancerCredential(ctx, spec))
		},
		func(w *world) int { return len(w.LoadBalancerCredentials()) },
	},
}

func TestProcessesThatEnsureAnyKindAtOnceAllGetOneResource(t *testing.T) {
	for seed := range 6 {
		simulateEach(t, withListLag(seed, 0), ensurers, func(t *testing.T, w *world, kind ensurer) {
			ids := make([]string, 2+seed%3)
			concurrently(len(ids), func(i int) {
				client := w.process()
				assert.NoError(t, untilDone(func() (err error) {
					ids[i], err = kind.ensure(w.ctx, w, client, "")
					return err
				}))
			})
			time.Sleep(time.Minute)
			require.Equal(t, 1, kind.count(w))
			survivor, err := kind.ensure(w.ctx, w, w.client, "")
			require.NoError(t, err)
			for _, id := range ids {
				assert.Equal(t, survivor, id)
			}
		})
	}
}

func TestAStoredIDDoesNotHideATwin(t *testing.T) {
	for name, kind := range ensurers {
		if name == "group by name" || name == "credential by name" {
			continue // An ID is how to choose among namesakes.
		}
		t.Run(name, func(t *testing.T) {
			simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
				first, err := kind.ensure(w.ctx, w, w.process(), "")
				require.NoError(t, err)
				second, err := kind.ensure(w.ctx, w, w.process(), "")
				require.NoError(t, err)
				time.Sleep(time.Hour)
				w.ClearCalls()

				err = untilDone(func() error { return errOf(kind.ensure(w.ctx, w, w.client, second)) })
				require.ErrorIs(t, err, stackit.ErrAmbiguous)
				failure, _ := errors.AsType[*stackit.Error](err)
				assert.ElementsMatch(t, []string{first, second}, failure.AmbiguousIDs())
				assert.Empty(t, w.Writes())

				require.NoError(t, w.Remove(first))
				require.NoError(t, errOf(kind.ensure(w.ctx, w, w.client, second)))
				w.ClearCalls()
				id, err := kind.ensure(w.ctx, w, w.client, second)
				require.NoError(t, err)
				assert.Equal(t, second, id)
				assert.Len(t, w.Calls(), 1)
			})
		})
	}
}

func TestARepeatCostsOneReadIfAStoredIDLacksTheIdentity(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.NetworkSpec{ID: w.network, Name: "m", Identity: identity("m")}
		require.NoError(t, errOf(w.client.EnsureNetwork(w.ctx, spec)))
		w.ClearCalls()
		require.NoError(t, errOf(w.client.EnsureNetwork(w.ctx, spec)))
		assert.Len(t, w.Calls(), 1)
	})
}

func TestAStoredIDNeedsNoPermissionToList(t *testing.T) {
	simulate(t, fake.Options{}, func(_ *testing.T, w *world) {
		spec := w.spec("m")
		spec.ID = w.SeedServer(spec).ID
		w.AllowOnly(fake.OpGetServer)
		w.ensure(spec, stackit.Unchanged)
	})
}

func TestTheYoungerTwinGoesAtTheFirstPollThatShowsTheOther(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		orphan, own := w.makeTwins(w.spec("m"))
		var err error
		took := elapsed(func() { _, err = w.client.WaitServerActive(w.ctx, own.ID) })
		assert.ErrorIs(t, err, stackit.ErrNotReady)
		assert.ErrorContains(t, err, orphan.ID)
		assert.Less(t, took, 6*time.Second)
		assert.Equal(t, []string{orphan.ID}, w.serverIDs())
	})
}

func TestAStoredIDThatLosesARaceLeadsToTheWinner(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		spec := w.spec("m")
		orphan, own := w.makeTwins(spec)
		spec.ID = own.ID
		for _, when := range []string{"at first", "while it is being deleted", "once it has gone"} {
			time.Sleep(10 * time.Second)
			server, _, err := w.client.EnsureServer(w.ctx, spec)
			require.NoError(t, err, when)
			assert.Equal(t, orphan.ID, server.ID, when)
		}
		assert.Len(t, w.Servers(), 1)
	})
}

func TestAStoredIDDoesNotLeadToASuccessor(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		spec := w.spec("m")
		spec.ID = w.SeedServer(spec).ID
		require.NoError(t, w.client.DeleteServer(w.ctx, spec.ID))
		w.SeedServer(w.spec("m"))
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrNotReady)
		time.Sleep(time.Minute)
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrServerNotFound)
	})
}

func TestTheOldestTwinGoesBeforeItBootsIfTheOtherStays(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		made := make(chan *stackit.Server, 1)
		time.AfterFunc(2*time.Second, func() {
			orphan, _, _ := w.process().EnsureServer(w.ctx, w.spec("m"))
			made <- orphan
		})
		start := time.Now()
		server, change, err := w.client.ProvisionServer(w.ctx, w.spec("m"))
		require.NoError(t, err)
		orphan := <-made
		assert.Equal(t, orphan.ID, server.ID)
		assert.NotEqual(t, stackit.Created, change)
		assert.Equal(t, []string{orphan.ID}, w.serverIDs())
		deletes := w.Calls(fake.OpDeleteServer)
		require.Len(t, deletes, 1)
		assert.WithinRange(t, deletes[0].Time, start.Add(30*time.Second), start.Add(50*time.Second))
	})
}

func TestACreateThatIsRefusedAndYetCarriedOutLeavesOneServer(t *testing.T) {
	refusals := map[string]fake.Effect{"429": fake.RateLimit(0), "401": fake.GatewayText(http.StatusUnauthorized)}
	for seed := range 4 {
		simulateEach(t, withListLag(seed, 10*time.Second), refusals, func(t *testing.T, w *world, refusal fake.Effect) {
			w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: refusal})
			var server *stackit.Server
			require.NoError(t, untilDone(func() (err error) {
				server, _, err = w.client.ProvisionServer(w.ctx, w.spec("m"))
				if errors.Is(err, stackit.ErrUnauthenticated) {
					return stackit.ErrUnavailable
				}
				return err
			}))
			assert.Len(t, w.Calls(fake.OpCreateServer), 2)
			assert.Equal(t, []string{server.ID}, w.serverIDs())
		})
	}
}

func TestWhatWasReturnedAsReadyOrIsInUseIsNotWithdrawn(t *testing.T) {
	volumeSpec := stackit.VolumeSpec{Identity: identity("v"), Zone: "eu01-1", SizeGB: 10}
	simulateEach(t, withListLag(1, time.Minute), map[string]func(w *world, id string) error{
		"get":  func(w *world, id string) error { return errOf(w.client.GetVolume(w.ctx, id)) },
		"wait": func(w *world, id string) error { return errOf(w.client.WaitVolumeReady(w.ctx, id)) },
		"ensure": func(w *world, _ string) error {
			return errOf(w.client.EnsureVolume(w.ctx, volumeSpec))
		},
		"list": func(w *world, _ string) error {
			time.Sleep(time.Minute)
			return errOf(w.client.ListVolumes(w.ctx, stackit.Filter{All: true}))
		},
		"attached and detached": func(w *world, id string) error {
			spec := w.spec("m")
			spec.Zone = volumeSpec.Zone
			spec.VolumeIDs = []string{id}
			return w.Remove(w.ensure(spec, stackit.Created).ID)
		},
		"attached by another process": func(w *world, id string) error {
			spec := w.spec("m")
			spec.Zone = volumeSpec.Zone
			spec.VolumeIDs = []string{id}
			return errOf(w.process().ProvisionServer(w.ctx, spec))
		},
	}, func(t *testing.T, w *world, use func(*world, string) error) {
		require.NoError(t, errOf(w.process().EnsureVolume(w.ctx, volumeSpec)))
		time.Sleep(2 * time.Second)
		own, _, err := w.client.EnsureVolume(w.ctx, volumeSpec)
		require.NoError(t, err)
		time.Sleep(10 * time.Second)
		require.NoError(t, use(w, own.ID))

		time.Sleep(time.Minute)
		err = untilDone(func() error { return errOf(w.client.EnsureVolume(w.ctx, volumeSpec)) })
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.Empty(t, w.Calls(fake.OpDeleteVolume))
	})
}

func TestATwinIsNotWithdrawnWhenThatCouldDoHarm(t *testing.T) {
	simulateEach(t, withListLag(1, 5*time.Second), map[string]func(w *world) stackit.ServerSpec{
		"it was made long ago": func(w *world) stackit.ServerSpec {
			w.makeTwins(w.spec("m"))
			time.Sleep(10 * time.Minute)
			return w.spec("m")
		},
		"another process may have returned it": func(w *world) stackit.ServerSpec {
			w.ensure(w.spec("m"), stackit.Created)
			time.Sleep(3 * time.Minute)
			w.SeedServer(w.spec("m"))
			time.Sleep(10 * time.Second)
			return w.spec("m")
		},
		"the caller's volume would go with it": func(w *world) stackit.ServerSpec {
			require.NoError(w.t, errOf(w.process().EnsureServer(w.ctx, w.spec("m"))))
			time.Sleep(2 * time.Second)
			spec := w.spec("m")
			volume := w.SeedVolume(stackit.VolumeSpec{Zone: "eu01-1", SizeGB: 20, ImageID: fake.ImageID})
			spec.Zone = volume.Zone
			spec.ImageID = ""
			spec.BootVolume = stackit.BootVolume{VolumeID: volume.ID, DeleteWithServer: new(true)}
			w.ensure(spec, stackit.Created)
			time.Sleep(10 * time.Second)
			return spec
		},
		"it was made for another identity": func(w *world) stackit.ServerSpec {
			w.SeedServer(w.spec("other"))
			time.Sleep(10 * time.Second)
			w.ensure(w.spec("m"), stackit.Created)
			spec := w.spec("m")
			spec.Identity = spec.Labels
			return spec
		},
	}, func(t *testing.T, w *world, prepare func(*world) stackit.ServerSpec) {
		spec := prepare(w)
		err := untilDone(func() error { return errOf(w.client.EnsureServer(w.ctx, spec)) })
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.Empty(t, w.Calls(fake.OpDeleteServer))
	})
}

func TestCallsThatOnlyReadWithdrawNothing(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		w.makeTwins(w.spec("m"))
		time.Sleep(10 * time.Second)
		w.ClearCalls()
		for _, err := range []error{errOf(w.client.FindServer(w.ctx, identity("m"))), errOf(w.client.DiffServer(w.ctx, w.spec("m")))} {
			assert.ErrorIs(t, err, stackit.ErrAmbiguous)
			assert.True(t, stackit.IsRetryable(err))
		}
		assert.Empty(t, w.Writes())
	})
}

func TestATwinThatOnlyAListShowsCostsNoServer(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		orphan, own := w.makeTwins(w.spec("m"))
		time.Sleep(10 * time.Second)
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpListServers {
				_ = w.Remove(orphan.ID) // It is there only the first time.
			}
		})
		server, _, err := w.client.ProvisionServer(w.ctx, w.spec("m"))
		require.NoError(t, err)
		assert.Equal(t, own.ID, server.ID)
	})
}

func TestAWithdrawalIsSeenThrough(t *testing.T) {
	simulateEach(t, withListLag(1, 5*time.Second), map[string]fake.Fault{
		"one 403": {Count: 1, Effect: fake.APIError(http.StatusForbidden, "no")},
		"ignored": {Count: 1, Effect: fake.IgnoreDelete()},
		"failed":  {Count: 1, Effect: fake.FailDelete("host")},
		"outage":  {Count: 8, Effect: fake.GatewayHTML(http.StatusServiceUnavailable)},
	}, func(t *testing.T, w *world, fault fake.Fault) {
		orphan, _ := w.makeTwins(w.spec("m"))
		fault.Op = fake.OpDeleteServer
		w.Inject(fault)
		require.NoError(t, untilDone(func() error { return errOf(w.client.ProvisionServer(w.ctx, w.spec("m"))) }))
		assert.Equal(t, []string{orphan.ID}, w.serverIDs())
	})
}

func TestATwinThatTheRoleMayNotDeleteIsReported(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		w.makeTwins(w.spec("m"))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.APIError(http.StatusForbidden, "no")})
		err := untilDone(func() error { return errOf(w.client.ProvisionServer(w.ctx, w.spec("m"))) })
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.Len(t, w.Calls(fake.OpDeleteServer), 4, fmt.Sprint(err))
	})
}

func TestTheOldestTwinStaysIfAnotherProcessMayHaveReturnedIt(t *testing.T) {
	options := withListLag(1, 10*time.Second)
	simulate(t, options, func(t *testing.T, w *world) {
		volume := ensurers["volume"]
		oldest, err := volume.ensure(w.ctx, w, w.client, "")
		require.NoError(t, err)
		time.Sleep(4 * time.Second)
		require.NoError(t, errOf(volume.ensure(w.ctx, w, w.process(), "")))
		time.Sleep(7 * time.Second)
		returned, err := volume.ensure(w.ctx, w, w.process(), "")
		require.NoError(t, err)
		require.Equal(t, oldest, returned)

		time.Sleep(5 * time.Second)
		err = untilDone(func() error { return errOf(volume.ensure(w.ctx, w, w.client, "")) })
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.Empty(t, w.Calls(fake.OpDeleteVolume))
	})
}

func TestAWithdrawalEndsIfTheOtherTwinHasGone(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		oldest, own := w.makeTwins(w.spec("m"))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.IgnoreDelete()})
		// Its maker loses patience before the delete is sent again.
		time.AfterFunc(20*time.Second, func() { assert.NoError(t, w.Remove(oldest.ID)) })
		server, _, err := w.client.ProvisionServer(w.ctx, w.spec("m"))
		require.NoError(t, err)
		assert.Equal(t, own.ID, server.ID)
		assert.Len(t, w.Calls(fake.OpDeleteServer), 1)
	})
}

func TestMakersThatWithdrawAtOnceAreNotGivenEachOthersTwin(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		oldest, _ := w.makeTwins(w.spec("m"))
		time.Sleep(10 * time.Second)
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				assert.NoError(t, w.Remove(oldest.ID))
			}
		})
		_, _, err := w.client.EnsureServer(w.ctx, w.spec("m"))
		assert.ErrorIs(t, err, stackit.ErrNotReady)
	})
}

func TestAFailedListDoesNotEndARace(t *testing.T) {
	options := withListLag(1, 5*time.Second)
	options.BootTime = 20 * time.Second
	options.BootSpread = 0
	simulate(t, options, func(t *testing.T, w *world) {
		own := w.ensure(w.spec("m"), stackit.Created)
		time.Sleep(2 * time.Second)
		orphan, _, err := w.process().EnsureServer(w.ctx, w.spec("m"))
		require.NoError(t, err)
		time.AfterFunc(16*time.Second, func() {
			lift := w.Inject(fake.Fault{Op: fake.OpListServers, Effect: fake.GatewayHTML(http.StatusServiceUnavailable)})
			time.AfterFunc(10*time.Second, lift)
		})
		assert.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, own.ID)), stackit.ErrNotReady)
		assert.Equal(t, []string{orphan.ID}, w.serverIDs())
	})
}

func TestAWaitDoesNotReturnWhatAnotherCallerIsWithdrawing(t *testing.T) {
	options := withListLag(1, time.Minute)
	options.BootTime = 50 * time.Second
	options.BootSpread = 0
	simulate(t, options, func(t *testing.T, w *world) {
		_, own := w.makeTwins(w.spec("m"))
		w.Inject(fake.Fault{Op: fake.OpListServerNICs, AfterCommit: true, Effect: fake.Delay(20 * time.Second)})
		w.Inject(fake.Fault{Op: fake.OpGetServer, Skip: 1, Count: 1, AfterCommit: true, Effect: fake.Delay(20 * time.Second)})
		time.Sleep(55 * time.Second)
		time.AfterFunc(10*time.Second, func() { assert.NoError(t, errOf(w.client.EnsureServer(w.ctx, w.spec("m")))) })
		assert.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, own.ID)), stackit.ErrNotReady)
		time.Sleep(time.Minute)
		assert.NotContains(t, w.serverIDs(), own.ID)
	})
}

func TestAServerThatLosesBetweenTwoPollsIsNotReportedMissing(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		loser, _, err := w.process().EnsureServer(w.ctx, w.spec("m"))
		require.NoError(t, err)
		time.AfterFunc(42*time.Second, func() {
			w.SeedServer(w.spec("m"))
			assert.NoError(t, w.Remove(loser.ID))
		})
		server, _, err := w.client.ProvisionServer(w.ctx, w.spec("m"))
		require.NoError(t, err)
		assert.Equal(t, []string{server.ID}, w.serverIDs())
	})
}

func TestANewRaceIsRetryableAtAnySpeed(t *testing.T) {
	simulate(t, fake.Options{Speed: 1000, ListLag: 5 * time.Second}, func(t *testing.T, w *world) {
		time.Sleep(900 * time.Millisecond) // The API reports whole seconds.
		for range 2 {
			require.NoError(t, errOf(w.process().EnsureServer(w.ctx, w.spec("m"))))
		}
		time.Sleep(10 * time.Millisecond)
		_, _, err := w.client.EnsureServer(w.ctx, w.spec("m"))
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.True(t, stackit.IsRetryable(err))
	})
}

func TestATwinThatCannotBeDeletedWhileItBootsIsWithdrawnLater(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		orphan, _ := w.makeTwins(w.spec("m"))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 3, Effect: fake.APIError(http.StatusConflict, "it is being created")})
		server, _, err := w.client.ProvisionServer(w.ctx, w.spec("m"))
		require.NoError(t, err)
		assert.Equal(t, orphan.ID, server.ID)
		assert.Equal(t, []string{orphan.ID}, w.serverIDs())
	})
}

func TestAStoredIDLeadsToATwinThatAppearsDuringItsWithdrawal(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		spec := w.spec("m")
		oldest, own := w.makeTwins(spec)
		spec.ID = own.ID
		time.Sleep(10 * time.Second)
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.IgnoreDelete()})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrNotReady)
		third := w.SeedServer(w.spec("m"))
		require.NoError(t, w.Remove(oldest.ID))
		time.Sleep(time.Minute)
		server, _, err := w.client.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, third.ID, server.ID)
	})
}

func TestOneCallCreatesNothingAfterItsTwinsHaveGone(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		time.AfterFunc(2*time.Second, func() { w.SeedServer(w.spec("m")) })
		time.AfterFunc(20*time.Second, func() {
			for _, id := range w.serverIDs() {
				assert.NoError(t, w.Remove(id))
			}
		})
		assert.ErrorIs(t, errOf(w.client.ProvisionServer(w.ctx, w.spec("m"))), stackit.ErrNotReady)
		assert.Empty(t, w.Servers())
	})
}

func TestATwinThatReadsStillDenyIsNotPassedOver(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		w.BeforeCall(func(call fake.Call) {
			if call.Op == fake.OpCreateServer {
				w.SeedServer(w.spec("m"))
				denied := w.SeedServer(w.spec("m"))
				w.Inject(fake.Fault{Op: fake.OpGetServer, Resource: denied.ID, Effect: fake.APIError(http.StatusNotFound, "")})
			}
		})
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.Delay(2 * time.Second)})
		assert.ErrorIs(t, untilDone(func() error { return errOf(w.client.EnsureServer(w.ctx, w.spec("m"))) }), stackit.ErrAmbiguous)
		assert.Len(t, w.serverIDs(), 2, "its own has gone")
	})
}

func TestATwinIsNotReturnedWhileItsLostDeleteCanLand(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		orphan, own := w.makeTwins(w.spec("m"))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.LandLate(time.Minute)})
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				_ = w.Remove(orphan.ID) // Its maker gives up at the same moment.
			}
		})
		time.Sleep(10 * time.Second)
		var server *stackit.Server
		require.NoError(t, untilDone(func() (err error) {
			server, _, err = w.client.EnsureServer(w.ctx, w.spec("m"))
			return err
		}))
		assert.NotEqual(t, own.ID, server.ID)
	})
}

func TestTheLastTwinIsNotDeletedAgainAfterALostDelete(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		orphan, own := w.makeTwins(w.spec("m"))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.ConnReset()})
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				_ = w.Remove(orphan.ID) // Another process may now be given the other.
			}
		})
		time.Sleep(10 * time.Second)
		w.ensureUntilDone(w.spec("m"))
		assert.Equal(t, []string{own.ID}, w.serverIDs())
	})
}

func TestAWaitForTheTwinThatWonLooksForOthers(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		spec := w.spec("m")
		orphan, _, err := w.process().EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.Delay(6 * time.Second)})
		winner, _, err := w.client.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		require.Equal(t, orphan.ID, winner.ID)

		w.SeedServer(spec)
		_, err = w.client.WaitServerActive(w.ctx, winner.ID)
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
	})
}

func TestAStoredIDLeadsToATwinThatNoListHadShown(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		spec := w.spec("m")
		oldest, own := w.makeTwins(spec)
		time.Sleep(2 * time.Second)
		third, _, err := w.process().EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		spec.ID = own.ID
		winner, _, err := w.client.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		require.Equal(t, oldest.ID, winner.ID)

		require.NoError(t, w.Remove(oldest.ID)) // Its maker gives way to the third.
		time.Sleep(time.Minute)
		winner, _, err = w.client.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, third.ID, winner.ID)
	})
}

func TestAStoredIDDoesNotLeadToASuccessorThatAWaitHasSeen(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		spec := w.spec("m")
		own := w.ensure(spec, stackit.Created)
		require.NoError(t, w.process().TeardownServer(w.ctx, stackit.Teardown{ServerID: own.ID}))
		time.Sleep(time.Minute)
		w.SeedServer(spec)
		time.Sleep(5 * time.Second)
		require.Error(t, errOf(w.client.WaitServerActive(w.ctx, own.ID)))

		spec.ID = own.ID
		_, _, err := w.client.EnsureServer(w.ctx, spec)
		assert.ErrorIs(t, err, stackit.ErrServerNotFound)
	})
}

func TestATwinIsReplacedIfItsLostWithdrawalLandsAfterARead(t *testing.T) {
	opts := withListLag(1, 5*time.Second)
	opts.BootSpread = 0
	simulate(t, opts, func(t *testing.T, w *world) {
		spec := w.spec("m")
		orphan, own := w.makeTwins(spec)
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.LandLate(100 * time.Second)})
		time.Sleep(10 * time.Second)
		stop := w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				_ = w.Remove(orphan.ID)
			}
		})
		_, _, err := w.client.EnsureServer(w.ctx, spec)
		require.ErrorIs(t, err, stackit.ErrNotReady)
		stop()
		time.Sleep(70 * time.Second)
		require.NoError(t, errOf(w.client.GetServer(w.ctx, own.ID)))

		var server *stackit.Server
		require.NoError(t, untilDone(func() (err error) {
			server, _, err = w.client.ProvisionServer(w.ctx, spec)
			return err
		}))
		time.Sleep(5 * time.Minute)
		assert.Equal(t, []string{server.ID}, w.serverIDs())
	})
}

func TestATwinThatBecomesReadyDuringAWithdrawalIsNotReturnedAsReady(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		spec := w.spec("m")
		orphan, _ := w.makeTwins(spec)
		time.Sleep(10 * time.Second)
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				w.SeedServer(spec)
				assert.NoError(t, w.SetServerStatus(orphan.ID, stackit.ServerStatusActive, ""))
			}
		})
		winner, _, err := w.client.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, orphan.ID, winner.ID)
		assert.False(t, winner.Ready(), "no list has shown it ready and alone")
	})
}

func TestAReadyTwinIsNotWithdrawnForOneThatHasFailed(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		spec := w.spec("m")
		orphan, own := w.makeTwins(spec)
		time.Sleep(10 * time.Second)
		require.NoError(t, w.SetServerStatus(orphan.ID, stackit.ServerStatusError, "it could not be deleted"))
		require.NoError(t, w.SetServerStatus(own.ID, stackit.ServerStatusActive, ""))
		_, _, err := w.client.EnsureServer(w.ctx, spec)
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.Empty(t, w.Calls(fake.OpDeleteServer))
	})
}

func TestAStoredIDLeadsToALateTwinThatAWaitHasSeenWin(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		spec := w.spec("m")
		oldest, _ := w.makeTwins(spec)
		time.Sleep(10 * time.Second)
		require.Equal(t, oldest.ID, w.ensure(spec, stackit.Unchanged).ID)

		time.Sleep(2 * time.Second)
		late := w.SeedServer(spec)
		require.NoError(t, w.process().DeleteServer(w.ctx, oldest.ID)) // Its maker gives way.
		require.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, oldest.ID)), stackit.ErrNotReady)

		spec.ID = oldest.ID
		winner, _, err := w.client.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, late.ID, winner.ID)
	})
}

func TestAStoredIDLeadsToTheWinnerIfTheWaitBeginsAfterTheRace(t *testing.T) {
	pauses := map[string]time.Duration{"while the loser is deleted": 0, "once it has gone": 2 * time.Minute}
	simulateEach(t, withListLag(1, 5*time.Second), pauses, func(t *testing.T, w *world, pause time.Duration) {
		spec := w.spec("m")
		maker := w.process()
		oldest, _, err := maker.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		time.Sleep(4 * time.Second)
		orphan, _, err := w.process().EnsureServer(w.ctx, spec) // Its maker dies.
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		require.Equal(t, oldest.ID, w.ensure(spec, stackit.Unchanged).ID)
		require.NoError(t, untilDone(func() error {
			server, _, err := maker.EnsureServer(w.ctx, spec)
			if err == nil && server.ID == oldest.ID {
				return stackit.ErrNotReady
			}
			return err
		}))
		time.Sleep(pause)

		require.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, oldest.ID)), stackit.ErrNotReady)
		spec.ID = oldest.ID
		winner, _, err := w.client.EnsureServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, orphan.ID, winner.ID)
	})
}

func TestAReadyTwinStaysIfOnlyAFailedOneWasBesideItAllAlong(t *testing.T) {
	simulate(t, fake.Options{BootTime: 10 * time.Second}, func(t *testing.T, w *world) {
		spec := w.spec("m")
		ensure := func() error { return errOf(w.client.EnsureServer(w.ctx, spec)) }
		w.ensure(spec, stackit.Created)
		time.Sleep(2 * time.Second)
		first := w.SeedServer(spec)
		require.ErrorIs(t, ensure(), stackit.ErrNotReady)

		// While the first twin's deletion ran, and then failed, the oldest was ready and alone.
		time.Sleep(10 * time.Second)
		require.NoError(t, w.SetServerStatus(first.ID, stackit.ServerStatusError, "the deletion has failed"))
		w.SeedServer(spec)
		require.ErrorIs(t, ensure(), stackit.ErrNotReady)
		require.NoError(t, w.process().TeardownServer(w.ctx, stackit.Teardown{ServerID: first.ID}))
		w.ClearCalls()

		time.Sleep(time.Minute)
		assert.ErrorIs(t, ensure(), stackit.ErrAmbiguous)
		assert.Empty(t, w.Calls(fake.OpDeleteServer))
	})
}

func TestALoserListsAgainBeforeItReturnsTheWinner(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.NetworkSpec{Name: "n", Identity: identity("n")}
		w.AfterCall(func(call fake.Call) {
			switch {
			case call.Op == fake.OpListNetworks && len(w.Calls(fake.OpListNetworks)) == 1:
				w.SeedNetwork(spec)
				time.Sleep(2 * time.Second) // So that the client's own is the younger.
			case call.Op == fake.OpDeleteNetwork:
				w.SeedNetwork(spec)
			}
		})
		assert.ErrorIs(t, errOf(w.client.EnsureNetwork(w.ctx, spec)), stackit.ErrAmbiguous)
		assert.Len(t, w.Calls(fake.OpDeleteNetwork), 1)
	})
}

func TestALoserDoesNotReturnAWinnerThatItsLastListLacks(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.NetworkSpec{Name: "n", Identity: identity("n")}
		var winnerID string
		w.AfterCall(func(call fake.Call) {
			hasWithdrawn := len(w.Calls(fake.OpDeleteNetwork)) == 1
			switch {
			case call.Op == fake.OpListNetworks && winnerID == "":
				winnerID = w.SeedNetwork(spec).ID
				time.Sleep(2 * time.Second) // So that the client's own is the younger.
			case hasWithdrawn && call.Resource == winnerID && call.Status == http.StatusOK:
				assert.NoError(t, w.Remove(winnerID))
			}
		})
		assert.ErrorIs(t, errOf(w.client.EnsureNetwork(w.ctx, spec)), stackit.ErrNotReady)
	})
}

package faketest_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// only returns what to skip, so that no built-in fault is tried but the given ones.
func only(names ...string) (skip []string) {
	return slices.DeleteFunc(faketest.BuiltInFaults(), func(name string) bool { return slices.Contains(names, name) })
}

type events = map[string]faketest.Event[*machine]

var (
	specEdited = events{"edited": func(_ *fake.Cloud, m *machine) bool {
		m.team = "blue"
		return true
	}}
	deleted = events{"deleted": func(_ *fake.Cloud, m *machine) bool {
		m.isDeleted = true
		return true
	}}
	vanishes  = events{"vanishes": faketest.ServerVanishes[*machine]("m")}
	bootFails = events{"boot-fails": faketest.BootFails[*machine]("m")}
)

func describeMachine(m *machine) string { return "server " + m.serverID + "\naddress " + m.address }

func TestEachBugOfAChangingWorldIsCaughtAndItsTwinPasses(t *testing.T) {
	for name, c := range map[string]struct {
		reconcile reconciler
		events    events
		describe  func(*machine) string
		// fault is the built-in one that finds the bug, if any.
		fault string
		// run and problem are in one of the stories.
		run, problem string
	}{
		"a rate limit taken as final": {
			reconcile: takenAsFinal(stackit.ErrRateLimited),
			fault:     "rate-limit", run: "ListServers-1_rate-limit", problem: "missing: server m",
		},
		"a quota taken as final": {
			reconcile: takenAsFinal(stackit.ErrQuotaExceeded),
			fault:     "quota", run: "CreateServer-1_quota", problem: "missing: server m",
		},
		"a lack of capacity taken as final": {
			reconcile: takenAsFinal(stackit.ErrNoCapacity),
			fault:     "no-capacity", run: "CreateServer-1_no-capacity", problem: "missing: server m",
		},
		"a healthy server replaced": {
			reconcile: replacedAfterAFailedRead,
			fault:     "outage", run: "_outage", problem: "destroyed: server m {machine=m} was healthy",
		},
		"a create that trusts its look-up": {
			reconcile: createThatTrustsItsLookUp,
			fault:     "overlap", run: "ListServers-1_overlap", problem: "duplicated: server m",
		},
		"an edit that is missed": {
			reconcile: editMarkedAsSeen, events: specEdited,
			run: "_edited", problem: "missing: server m {machine=m,team=blue}",
		},
		"a delete that needs the stored ID": {
			reconcile: deleteThatNeedsTheID, events: deleted,
			run: "_deleted", problem: "leaked: server m",
		},
		"a delete that trusts the store after a crash": {
			reconcile: deleteThatTrustsTheStore, events: deleted,
			fault: "crash", run: "CreateServer-1_crash_after_deleted", problem: "leaked: server m",
		},
		"a wait for a server that has vanished": {
			reconcile: waitForTheStoredID, events: vanishes,
			run: "_vanishes", problem: "not done after",
		},
		"a failed boot taken as done": {
			reconcile: failedBootTakenAsDone, events: bootFails,
			run: "_boot-fails", problem: "differs: server m {machine=m}: ERROR",
		},
		"an ID stored only by its maker": {
			reconcile: idStoredOnlyByItsMaker, describe: describeMachine,
			fault: "crash", run: "CreateServer-1_crash_after", problem: "and after the clean run: server <ID of server m>; address <address of server m>",
		},
		"a failed write that is ignored": {
			reconcile: failedWriteIgnored, describe: describeMachine,
			fault: "error", run: "status-1_error", problem: "the state differs",
		},
		"a write that is remembered": {
			reconcile: writeRemembered, describe: describeMachine,
			fault: "lost", run: "status-1_lost", problem: "the state differs",
		},
		"two writes that belong together": {
			reconcile: statusInTwoWrites, describe: describeMachine,
			fault: "crash", run: "ID-1_crash_after", problem: "the state differs",
		},
		"a stale read that is trusted": {
			reconcile: staleReadTrusted,
			fault:     "stale", run: "machine-2_stale", problem: "destroyed: server m",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			build := func(bug bool) faketest.Scenario[*machine] {
				s := scenario(newMachine, c.reconcile, bug)
				s.Options = quick
				s.Events = c.events
				s.Describe = c.describe
				return s
			}
			t.Run("twin", func(t *testing.T) { faketest.Explore(t, build(false)) })

			buggy := build(true)
			buggy.Skip = only(c.fault)
			stories := faketest.Stories(t, buggy)
			assert.Regexp(t, regexp.QuoteMeta(c.problem)+`[^\x00]*`+c.run+`\$'`, strings.Join(stories, "\x00"))
			for _, story := range stories {
				assert.Less(t, strings.Count(story, "\n"), 40, story)
			}
		})
	}
}

func TestAScenariosFaultLastsUntilTheControllerHasAnError(t *testing.T) {
	var refused atomic.Bool
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		_, _, err := c.ProvisionServer(ctx, m.spec())
		if errors.Is(err, stackit.ErrRateLimited) {
			refused.Store(true)
		}
		return true, err
	})
	s.Skip = only()
	s.Faults = map[string]fake.Effect{"throttled": fake.RateLimit(time.Minute)}
	faketest.Explore(t, s)
	assert.True(t, refused.Load())
}

// The race detector sees it if the two controllers touch the state at once, even straight after a sleep.
func TestTwoControllersTakeTurns(t *testing.T) {
	type shared struct {
		*machine
		starts, awake int
		order         string
	}
	explore := func() (orders []string) {
		faketest.Explore(t, faketest.Scenario[*shared]{
			Options: &fake.Options{},
			Skip:    only("overlap"),
			Seed:    func(t *testing.T, cloud *fake.Cloud) *shared { return &shared{machine: newMachine(t, cloud)} },
			Start: func(_ context.Context, config stackit.Config, s *shared) (faketest.Step, error) {
				s.starts++
				name := fmt.Sprint(s.starts)
				steps := 0
				client, err := stackit.New(config)
				return func(ctx context.Context) (bool, error) {
					_, err := client.ListServers(ctx, stackit.ServerFilter{All: true})
					s.awake++
					time.Sleep(time.Duration(steps%2) * 10 * time.Second)
					s.order += name
					assert.Equal(t, 1, s.awake)
					s.awake--
					steps++
					return steps >= 4, err
				}, err
			},
			Check: func(_ *fake.Cloud, s *shared) error {
				orders = append(orders, s.order)
				return nil
			},
		})
		return orders
	}
	orders := explore()
	require.Len(t, orders, 6, "two clean runs, and one for each request")
	assert.Regexp(t, "2.*1.*2$", orders[2], "the old one goes on, and the new one has the last word")
	assert.Equal(t, orders, explore())
}

func TestAnOldControllerThatIsNeverDoneStops(t *testing.T) {
	starts := map[*machine]int{}
	s := faketest.Scenario[*machine]{Options: quick, Skip: only("overlap"), Seed: newMachine}
	s.Start = func(_ context.Context, config stackit.Config, m *machine) (faketest.Step, error) {
		starts[m]++
		own := starts[m]
		client, err := stackit.New(config)
		return func(ctx context.Context) (bool, error) {
			_, err := client.ListZones(ctx)
			return own == starts[m], err
		}, err
	}
	s.Check = func(cloud *fake.Cloud, m *machine) error {
		calls := cloud.Calls()
		if starts[m] == 2 {
			assert.InDelta(t, 130, calls[len(calls)-1].Time.Sub(calls[0].Time).Seconds(), 15)
		}
		return nil
	}
	faketest.Explore(t, s)
}

func TestARollbackIsNoDestruction(t *testing.T) {
	rollingBack := func(inTheSameStep bool) faketest.Scenario[*machine] {
		s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
			if m.nicID != "" {
				err := c.DeleteNIC(ctx, m.nicID)
				m.nicID = ""
				return false, err
			}
			nic, _, err := c.EnsureNIC(ctx, stackit.NICSpec{Name: "m", Identity: identity, NetworkID: m.networkID})
			if err != nil {
				return false, err
			}
			spec := m.spec()
			spec.NetworkID = ""
			spec.NICIDs = []string{nic.ID}
			_, _, err = c.ProvisionServer(ctx, spec)
			if err != nil && inTheSameStep {
				return false, errors.Join(err, c.DeleteNIC(ctx, nic.ID))
			}
			if err != nil {
				m.nicID = nic.ID
			}
			return true, err
		})
		s.Skip = only("quota")
		return s
	}
	faketest.Explore(t, rollingBack(true))
	assert.Contains(t, strings.Join(faketest.Stories(t, rollingBack(false)), ""), "destroyed: nic m")
}

func TestThePartsOfAFailedServerMayGoWithIt(t *testing.T) {
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		if m.deleteSent {
			_, err := c.Sweep(ctx, stackit.SweepSpec{Labels: identity})
			m.deleteSent = err != nil
			return false, err
		}
		nic, _, err := c.EnsureNIC(ctx, stackit.NICSpec{Name: "m", Identity: identity, NetworkID: m.networkID})
		if err != nil {
			return false, err
		}
		spec := m.spec()
		spec.NetworkID = ""
		spec.NICIDs = []string{nic.ID}
		_, _, err = c.ProvisionServer(ctx, spec)
		m.deleteSent = err != nil
		return true, err
	})
	s.Skip = only()
	s.Events = events{"boot-fails": bootFails["boot-fails"], "vanishes": vanishes["vanishes"]}
	faketest.Explore(t, s)
}

func TestAReplacementThatIsMadeFirstIsNoTwin(t *testing.T) {
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		server, _, err := c.ProvisionServer(ctx, m.spec())
		if err != nil {
			return false, err
		}
		if _, err := c.ListZones(ctx); err == nil {
			return true, nil
		}
		_, err = c.post(ctx, m)
		return false, errors.Join(err, c.TeardownServer(ctx, stackit.Teardown{ServerID: server.ID}))
	})
	s.Skip = only("outage")
	assert.Contains(t, strings.Join(faketest.Stories(t, s), ""), "destroyed: server m")
}

func TestAnEventThatTheControllerDoesNotSurviveAtTheEndIsReported(t *testing.T) {
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		if m.isDeleted {
			panic("no spec")
		}
		_, err := c.ListZones(ctx)
		return true, err
	})
	s.Events = deleted
	stories := faketest.Stories(t, s)
	require.Len(t, stories, 1)
	assert.Contains(t, stories[0], "The event deleted came when the controller was done.")
}

func TestReadAndWriteOnlyCallThroughOutsideARun(t *testing.T) {
	errOwn := errors.New("own")
	require.ErrorIs(t, faketest.Write(t.Context(), "status", func() error { return errOwn }), errOwn)
	got, err := faketest.Read(t.Context(), "machine", func() (int, error) { return 7, errOwn })
	require.ErrorIs(t, err, errOwn)
	assert.Equal(t, 7, got)
}

func TestANewLabelDoesNotExcuseADestruction(t *testing.T) {
	s := scenario(newMachine, func(ctx context.Context, c *controller, m *machine, _ bool) (bool, error) {
		spec := m.spec()
		server, _, err := c.ProvisionServer(ctx, spec)
		if err != nil {
			return false, err
		}
		if _, err := c.GetNetwork(ctx, spec.NetworkID); err != nil {
			return false, c.TeardownServer(ctx, stackit.Teardown{ServerID: server.ID})
		}
		spec.Labels = stackit.Labels{"ready": "true"}
		_, _, err = c.EnsureServer(ctx, spec)
		return true, err
	}, true)
	s.Options = quick
	s.Skip = only("outage")
	assert.Contains(t, strings.Join(faketest.Stories(t, s), ""), "destroyed: server m")
}

func TestAnEventThatNeverHappensIsReported(t *testing.T) {
	s := scenario(newMachine, waitForTheStoredID, false)
	s.Options = quick
	s.Skip = only()
	s.Events = events{"typo": faketest.ServerVanishes[*machine]("n")}
	assert.Equal(t, []string{"faketest: the event typo has happened in no run, so it tests nothing"}, faketest.Stories(t, s))
}

func TestAMetadataValueIsCompared(t *testing.T) {
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		spec := m.spec()
		spec.Metadata = map[string]any{"network": m.networkID, "zones": "known"}
		if _, err := c.ListZones(ctx); err != nil {
			spec.Metadata["zones"] = "unknown"
		}
		_, _, err := c.ProvisionServer(ctx, spec)
		return true, err
	})
	s.Skip = only("outage")
	assert.Contains(t, strings.Join(faketest.Stories(t, s), ""), `metadata network="<ID of network nodes>" and zones="unknown"`)
}

func TestMetadataIsComparedAsItEnds(t *testing.T) {
	editing := func(bug bool) faketest.Scenario[*machine] {
		s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
			if m.serverID != "" && m.appliedTeam == m.team {
				return true, nil
			}
			team := m.team
			spec := m.spec()
			spec.Metadata = map[string]any{"team": "team-" + team}
			server, _, err := c.ProvisionServer(ctx, spec)
			if err != nil {
				return false, err
			}
			m.serverID = server.ID
			m.appliedTeam = team
			if bug {
				m.appliedTeam = m.team
			}
			return true, nil
		})
		s.Skip = only("crash")
		s.Events = specEdited
		return s
	}
	assert.Contains(t, strings.Join(faketest.Stories(t, editing(true)), ""), "metadata team=\"team-blue\"")

	// After this crash, the successor creates the server from the edited spec.
	correct := editing(false)
	start := correct.Start
	correct.Start = func(ctx context.Context, config stackit.Config, m *machine) (faketest.Step, error) {
		if err := faketest.Write(ctx, "finalizer", func() error { return nil }); err != nil {
			return nil, err
		}
		return start(ctx, config, m)
	}
	faketest.Explore(t, correct)
}

func TestAnAddressInASettingCountsAsItsHolder(t *testing.T) {
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		// A fault changes which of the two gets the first address.
		vip, _, vipErr := c.EnsureNIC(ctx, stackit.NICSpec{Name: "vip", Identity: stackit.Labels{"role": "vip"}, NetworkID: m.networkID})
		_, _, err := c.EnsureNIC(ctx, stackit.NICSpec{Name: "spare", Identity: stackit.Labels{"role": "spare"}, NetworkID: m.networkID})
		if err := errors.Join(vipErr, err); err != nil {
			return false, err
		}
		spec := m.spec()
		spec.Metadata = map[string]any{"vip": vip.IPv4.String()}
		spec.AllowedAddresses = []netip.Prefix{netip.PrefixFrom(vip.IPv4, 32)}
		_, _, err = c.ProvisionServer(ctx, spec)
		return true, err
	})
	s.Skip = only("outage")
	faketest.Explore(t, s)
}

func TestSkipLeavesAScenariosOwnFaultsAndEvents(t *testing.T) {
	s := scenario(newMachine, waitForTheStoredID, true)
	s.Options = quick
	s.Skip = only()
	s.Events = events{"lost": vanishes["vanishes"]}
	assertCaught(t, s)

	s = scenario(newMachine, takenAsFinal(stackit.ErrRateLimited), true)
	s.Options = quick
	s.Skip = only()
	s.Faults = map[string]fake.Effect{"rate-limit": fake.RateLimit(time.Minute)}
	assertCaught(t, s)
}

func TestAnEventThatCannotComeAtTheEndIsHeldToTheCleanRun(t *testing.T) {
	s := scenario(newMachine, failedBootTakenAsDone, true)
	s.Options = quick
	s.Skip = only()
	s.Events = bootFails
	assert.Contains(t, strings.Join(faketest.Stories(t, s), ""), "and after the clean run: ")
}

func TestAFailedServerInTheCleanRunDoesNotExcuseADestruction(t *testing.T) {
	// After a restart it takes the server in the second zone for a wrong one.
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		for _, zone := range []string{"eu01-1", "eu01-2"} {
			spec := m.spec()
			spec.Zone = zone
			_, _, err := c.ProvisionServer(ctx, spec)
			if err == nil {
				return true, nil
			}
			if err := c.TeardownServer(ctx, stackit.Teardown{Identity: identity}); err != nil {
				return false, err
			}
		}
		return false, nil
	})
	options := *quick
	options.ZoneCapacity = map[string]int{"eu01-1": 0}
	s.Options = &options
	s.Skip = only("crash")
	assert.Contains(t, strings.Join(faketest.Stories(t, s), ""), "destroyed: server m")
}

func TestAPushURLIsCompared(t *testing.T) {
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		instance := "11111111-1111-4111-8111-111111111111"
		if _, err := c.ListZones(ctx); err != nil {
			instance = "22222222-2222-4222-8222-222222222222"
		}
		credential, _, err := c.EnsureLoadBalancerCredential(ctx, stackit.LoadBalancerCredentialSpec{Name: "push", Username: "u", Password: "p"})
		if err != nil {
			return false, err
		}
		_, _, err = c.EnsureLoadBalancer(ctx, stackit.LoadBalancerSpec{
			Name: "lb", Identity: identity, NetworkID: m.networkID,
			Listeners: []stackit.Listener{{Port: 443, Pool: "api"}}, Pools: []stackit.TargetPool{{Name: "api", Port: 443}},
			Observability: &stackit.Observability{Metrics: stackit.PushEndpoint{URL: "https://push.example/instances/" + instance, CredentialID: credential.ID}},
		})
		return true, err
	})
	s.Skip = only("outage")
	assertCaught(t, s)
}

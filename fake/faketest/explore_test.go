package faketest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackitcloud/stackit-sdk-go/core/config"
	"github.com/stackitcloud/stackit-sdk-go/core/oapierror"
	loadbalancer "github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

var podRange = []netip.Prefix{netip.MustParsePrefix("100.64.0.0/16")}

func addressesOf(server *stackit.Server) (addrs []netip.Addr) {
	for _, nic := range server.NICs {
		addrs = append(addrs, nic.IPv4)
	}
	return addrs
}

// quick has a boot of a few polls.
var quick = &fake.Options{BootTime: 12 * time.Second, DeleteTime: 8 * time.Second, Latency: 50 * time.Millisecond}

func TestEachKnownBugIsCaughtAndItsTwinPasses(t *testing.T) {
	// These create in plain HTTP, and so have the bug of createThatTrustsItsLookUp too.
	createsByHand := []string{"a create sent again blindly", "an ID stored too late"}
	for name, c := range map[string]struct {
		seed      func(*testing.T, *fake.Cloud) *machine
		reconcile reconciler
		lag       time.Duration
		// run and problem are in one of the stories.
		run, problem string
	}{
		"a create sent again blindly":      {newMachine, createSentAgainBlindly, 0, "CreateServer-1_reset_after", "duplicated: server m {machine=m}: 2 existed"},
		"an ID stored too late":            {newMachine, idStoredTooLate, 0, "GetServer-1_crash", "leaked: server m {machine=m}: ACTIVE"},
		"a half-made server taken as done": {newMachine, halfMadeServerTakenAsDone, 0, "CreateServer-1_crash_after", "allows 100.64.0.0/16"},
		"a client made for each pass":      {newMachine, clientMadeForEachPass, time.Minute, "lag", "duplicated: server m"},
		"an error taken for absence":       {runningMachine, errorTakenForAbsence, 0, "GetServer-1_outage", "leaked: server m"},
		"a finalizer dropped early":        {runningMachine, finalizerDroppedEarly, 0, "DeleteServer-1_failed-delete", "leaked: server m {machine=m}: ERROR"},
		"a NIC left behind":                {runningMachine, nicLeftBehind, 0, "_crash", "leaked: nic m {machine=m}"},
		"a target left behind":             {runningMachine, targetLeftBehind, 0, "_crash", "leaked: target m in pool api in load balancer lb"},
		"progress stored too early":        {runningMachine, progressStoredTooEarly, 0, "DeleteServer-1_outage", "not done after 3h"},
		"a pool built from a partial view": {runningMachine, poolBuiltFromAPartialView, 0, "GetServer-1_outage", "lost: target 10."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			twin, buggy := scenario(c.seed, c.reconcile, false), scenario(c.seed, c.reconcile, true)
			twin.Options, buggy.Options, twin.Lag, buggy.Lag, twin.RandomRuns = quick, quick, c.lag, c.lag, 20
			if slices.Contains(createsByHand, name) {
				twin.Skip = []string{"overlap"}
				buggy.Skip = twin.Skip
			}
			t.Run("twin", func(t *testing.T) { faketest.Explore(t, twin) })

			stories := faketest.Stories(t, buggy)
			assert.Regexp(t, regexp.QuoteMeta(c.problem)+`[^\x00]*`+c.run+`\$'`, strings.Join(stories, "\x00"))
			assert.LessOrEqual(t, len(stories), 3)
			for _, story := range stories {
				assert.Less(t, strings.Count(story, "\n"), 40, story)
			}
		})
	}
}

func TestRandomRunsFindWhatNeedsTwoFaults(t *testing.T) {
	// It gives up after the second failure.
	s := scenario(runningMachine, func(ctx context.Context, c *controller, m *machine, _ bool) (bool, error) {
		_, err := c.RemoveTargets(ctx, pool, []netip.Addr{netip.MustParseAddr("10.0.0.3")})
		if err = errors.Join(err, c.TeardownServer(ctx, stackit.Teardown{ServerID: m.serverID})); err != nil && m.deleteSent {
			return true, nil
		}
		m.deleteSent = err != nil
		return true, err
	}, true)
	s.Options = quick
	t.Run("single", func(t *testing.T) { faketest.Explore(t, s) })
	s.RandomRuns = 300
	var names [2][]string
	for i := range names {
		t.Run("random", func(t *testing.T) {
			names[i] = regexp.MustCompile(`random-\d+`).FindAllString(strings.Join(faketest.Stories(t, s), ""), -1)
		})
	}
	assert.NotEmpty(t, names[0])
	assert.Equal(t, names[0], names[1], "they are seeded")
}

func TestAScenarioThatCannotBeExploredSaysWhy(t *testing.T) {
	stepping := func(step func(*controller) (bool, error)) faketest.Scenario[*machine] {
		return scenario(newMachine, func(_ context.Context, c *controller, _ *machine, _ bool) (bool, error) { return step(c) }, false)
	}
	edited := func(edit func(*faketest.Scenario[*machine])) faketest.Scenario[*machine] {
		s := scenario(newMachine, halfMadeServerTakenAsDone, false)
		edit(&s)
		return s
	}
	runs := 0
	for want, s := range map[string]faketest.Scenario[*machine]{
		"needs Seed and Start": {},
		"must not be negative": edited(func(s *faketest.Scenario[*machine]) { s.Lag = -1 }),
		`Faults["none"]`:       edited(func(s *faketest.Scenario[*machine]) { s.Faults = map[string]fake.Effect{"none": {}} }),
		`Events["none"]`:       edited(func(s *faketest.Scenario[*machine]) { s.Events = events{"none": nil} }),
		`Skip has "typo"`:      edited(func(s *faketest.Scenario[*machine]) { s.Skip = []string{"typo"} }),
		"check: no": edited(func(s *faketest.Scenario[*machine]) {
			s.Check = func(*fake.Cloud, *machine) error { return errors.New("no") }
		}),
		"in Start: no key": edited(func(s *faketest.Scenario[*machine]) {
			s.Start = func(context.Context, stackit.Config, *machine) (faketest.Step, error) {
				return nil, errors.New("no key")
			}
		}),
		"Two clean runs differ": edited(func(s *faketest.Scenario[*machine]) {
			s.Seed = func(t *testing.T, cloud *fake.Cloud) *machine {
				runs++
				cloud.SeedNetwork(stackit.NetworkSpec{Name: fmt.Sprint("run", runs)})
				return newMachine(t, cloud)
			}
		}),
		"made no request": stepping(func(*controller) (bool, error) { return true, nil }),
		"panic: oh":       stepping(func(*controller) (bool, error) { panic("oh") }),
		"not done after": stepping(func(c *controller) (bool, error) {
			for {
				_, _ = c.ListZones(context.Background())
			}
		}),
		"was taken from server m": scenario(runningMachine, func(ctx context.Context, c *controller, m *machine, _ bool) (bool, error) {
			url := c.config.Endpoints.IaaS + "/v2/projects/" + c.config.ProjectID + "/regions/eu01/networks/" + m.networkID + "/nics/" + m.nicID
			req, _ := http.NewRequestWithContext(ctx, http.MethodDelete, url, nil)
			resp, err := c.config.Transport.RoundTrip(req)
			return true, errors.Join(err, resp.Body.Close())
		}, false),
	} {
		stories := faketest.Stories(t, s)
		require.Len(t, stories, 1, want)
		assert.Contains(t, stories[0], want)
	}
}

func TestCodeOnTheOfficialSDKCanBeExplored(t *testing.T) {
	opts := fake.Realistic()
	opts.RequireAuth = true
	faketest.Explore(t, faketest.Scenario[*machine]{
		Options: &opts, Seed: runningMachine,
		Check: func(cloud *fake.Cloud, _ *machine) error {
			if len(cloud.LoadBalancers()) > 0 {
				return errors.New("the balancer is left")
			}
			return nil
		},
		Start: func(_ context.Context, c stackit.Config, _ *machine) (faketest.Step, error) {
			sdk, err := loadbalancer.NewAPIClient(
				config.WithEndpoint(c.Endpoints.LoadBalancer), config.WithTokenEndpoint(c.Endpoints.Token),
				config.WithServiceAccountKey(string(c.ServiceAccountKey)), config.WithHTTPClient(&http.Client{Transport: c.Transport}))
			return func(ctx context.Context) (bool, error) {
				_, err := sdk.DefaultAPI.GetLoadBalancer(ctx, c.ProjectID, c.Region, pool.LoadBalancer).Execute()
				if refusal, ok := errors.AsType[*oapierror.GenericOpenAPIError](err); ok && refusal.StatusCode == http.StatusNotFound {
					return true, nil
				}
				_, err = sdk.DefaultAPI.DeleteLoadBalancer(ctx, c.ProjectID, c.Region, pool.LoadBalancer).Execute()
				return false, err
			}, err
		},
	})
}

const failOnPurpose = "FAKETEST_FAIL_ON_PURPOSE"

func TestAFailureSaysHowToRepeatItAlone(t *testing.T) {
	if os.Getenv(failOnPurpose) != "" {
		t.Run("it's (odd)", func(t *testing.T) { faketest.Explore(t, scenario(runningMachine, nicLeftBehind, true)) })
		return
	}
	failures := func(pattern string) (patterns []string) {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", pattern)
		cmd.Env = append(os.Environ(), failOnPurpose+"=1")
		out, err := cmd.Output()
		require.Error(t, err)
		for _, match := range regexp.MustCompile(`go test -run '([^']*)'`).FindAllStringSubmatch(string(out), -1) {
			patterns = append(patterns, match[1])
		}
		return patterns
	}
	all := failures("^" + t.Name() + "$")
	require.Greater(t, len(all), 1)
	assert.Equal(t, all[1:2], failures(all[1]))
}

// TestFiftyRequests is the scenario whose time docs/faketest.md states.
func TestFiftyRequests(t *testing.T) {
	if testing.Short() {
		t.Skip("the other tests explore smaller scenarios")
	}
	s := scenario(newMachine, func(ctx context.Context, c *controller, m *machine, _ bool) (bool, error) {
		for _, name := range []string{"a", "b", "c"} {
			spec := m.spec()
			spec.Name, spec.Identity, spec.AllowedAddresses = name, stackit.Labels{"machine": name}, podRange
			if _, _, err := c.ProvisionServer(ctx, spec); err != nil {
				return false, err
			}
		}
		return true, nil
	}, false)
	s.Check = func(cloud *fake.Cloud, _ *machine) error {
		if n := len(cloud.Calls()); n < 40 {
			return fmt.Errorf("only %d requests", n)
		}
		return nil
	}
	faketest.Explore(t, s)
}

func TestADuplicateThatIsWithdrawnInTimePasses(t *testing.T) {
	// After a failed create it sends another, and leaves the rest to tidy.
	creatingTwice := func(tidy func(ctx context.Context, c *controller, second string) error) faketest.Scenario[*machine] {
		s := scenario(newMachine, func(ctx context.Context, c *controller, m *machine, _ bool) (bool, error) {
			servers, err := c.ListServers(ctx, stackit.ServerFilter{Labels: identity})
			switch {
			case err != nil:
				return false, err
			case len(servers) > 1:
				return false, tidy(ctx, c, servers[1].ID)
			case len(servers) == 1:
				return servers[0].Ready(), nil
			}
			if _, err := c.post(ctx, m); err == nil {
				return false, nil
			}
			_, err = c.post(ctx, m)
			return false, err
		}, false)
		s.Options = &fake.Options{}
		return s
	}
	withdraw := func(ctx context.Context, c *controller, id string) error { return c.DeleteServer(ctx, id) }
	t.Run("in time", func(t *testing.T) { faketest.Explore(t, creatingTwice(withdraw)) })

	late := creatingTwice(func(ctx context.Context, c *controller, id string) error {
		time.Sleep(11 * time.Minute)
		return withdraw(ctx, c, id)
	})
	assert.Contains(t, strings.Join(faketest.Stories(t, late), ""), "duplicated: server m")

	both := creatingTwice(func(ctx context.Context, c *controller, _ string) error {
		return c.TeardownServer(ctx, stackit.Teardown{Identity: identity})
	})
	assert.Contains(t, strings.Join(faketest.Stories(t, both), ""), "duplicated: server m")
}

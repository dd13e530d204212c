package faketest_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// These are ways to write a controller that must neither fail a correct one nor hide a bug.

func quickly(seed func(*testing.T, *fake.Cloud) *machine, step func(context.Context, *controller, *machine) (bool, error)) faketest.Scenario[*machine] {
	s := scenario(seed, func(ctx context.Context, c *controller, m *machine, _ bool) (bool, error) { return step(ctx, c, m) }, false)
	s.Options = quick
	return s
}

func assertCaught(t *testing.T, s faketest.Scenario[*machine]) {
	t.Helper()
	assert.NotEmpty(t, faketest.Stories(t, s))
}

func TestAStepMayWaitForAGoroutineThatIsFrozen(t *testing.T) {
	faketest.Explore(t, quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		results := make(chan error, 1)
		go func() { _, _, err := c.ProvisionServer(ctx, m.spec()); results <- err }()
		return true, <-results
	}))
}

func TestDeferredCallsOfCrashedStepsDoNotRace(t *testing.T) {
	s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		defer func() { m.deleteSent = true }() // As CAPI's deferred patch of the status.
		_, _, err := c.ProvisionServer(ctx, m.spec())
		return true, err
	})
	s.RandomRuns = 30
	faketest.Explore(t, s)
}

func TestACrashedStepDoesNotWakeBeforeTheCheck(t *testing.T) {
	type obj struct {
		*machine
		status string
	}
	faketest.Explore(t, faketest.Scenario[*obj]{
		Options: quick,
		Seed:    func(t *testing.T, c *fake.Cloud) *obj { return &obj{machine: newMachine(t, c)} },
		Start: func(_ context.Context, cfg stackit.Config, o *obj) (faketest.Step, error) {
			c, err := stackit.New(cfg)
			return func(ctx context.Context) (bool, error) {
				if _, _, err := c.ProvisionServer(ctx, o.spec()); err != nil {
					o.status = "failed: " + err.Error()
					return false, err
				}
				o.status = "ready"
				return true, nil
			}, err
		},
		Check: func(_ *fake.Cloud, o *obj) error {
			if o.status != "ready" {
				return errors.New(o.status)
			}
			return nil
		},
	})
}

func TestAnAddressInARuleMayDiffer(t *testing.T) {
	faketest.Explore(t, quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		var errs []error
		var rules []stackit.Rule
		for i, name := range []string{"a", "b"} {
			nic, _, err := c.EnsureNIC(ctx, stackit.NICSpec{Name: name, Identity: stackit.Labels{"n": name}, NetworkID: m.networkID})
			if errs = append(errs, err); err == nil {
				rules = append(rules, stackit.Rule{Direction: "ingress", Protocol: "tcp", Ports: stackit.PortRange{Min: uint16(22 + i), Max: uint16(22 + i)}, Remote: netip.PrefixFrom(nic.IPv4, 32)})
			}
		}
		if err := errors.Join(errs...); err != nil {
			return false, err
		}
		g, _, err := c.EnsureSecurityGroup(ctx, stackit.SecurityGroupSpec{Name: "g", Identity: identity})
		if err != nil {
			return false, err
		}
		_, err = c.SetSecurityGroupRules(ctx, g.ID, stackit.RuleSet{Rules: rules})
		return true, err
	}))
}

func TestAServerThatLosesItsUserDataIsCaught(t *testing.T) {
	assertCaught(t, quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		spec := m.spec()
		if !m.deleteSent {
			spec.UserData = []byte("a token that is used once")
			m.deleteSent = true
		}
		_, _, err := c.ProvisionServer(ctx, spec)
		return true, err
	}))
}

func TestSpeedHidesNoBug(t *testing.T) {
	s := scenario(newMachine, clientMadeForEachPass, true)
	o := *quick
	o.Speed = 500
	s.Options, s.Lag = &o, time.Minute
	assertCaught(t, s)
}

func TestAStepThatHangsIsCaught(t *testing.T) {
	assertCaught(t, quickly(runningMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
		gone := make(chan struct{}, 1)
		if c.DeleteServer(ctx, m.serverID) == nil {
			gone <- struct{}{}
		}
		<-gone
		return true, nil
	}))
}

func TestTwoControllersDoNotFailWhatUsesTheClientWell(t *testing.T) {
	steps := map[string]func(context.Context, *controller, *machine) (bool, error){
		"provision": func(ctx context.Context, c *controller, m *machine) (bool, error) {
			_, _, err := c.ProvisionServer(ctx, m.spec())
			return true, err
		},
		"provision with a deadline": func(ctx context.Context, c *controller, m *machine) (bool, error) {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
			defer cancel()
			_, _, err := c.ProvisionServer(ctx, m.spec())
			m.deleteSent = err != nil
			return true, err
		},
		"store each ID": func(ctx context.Context, c *controller, m *machine) (bool, error) {
			spec := m.spec()
			spec.ID = m.serverID
			server, _, err := c.EnsureServer(ctx, spec)
			if err != nil {
				return false, err
			}
			m.serverID = server.ID
			return server.Ready(), nil
		},
		"ensure and wait": func(ctx context.Context, c *controller, m *machine) (bool, error) {
			server, _, err := c.EnsureServer(ctx, m.spec())
			if err != nil {
				return false, err
			}
			_, err = c.WaitServerActive(ctx, server.ID)
			return true, err
		},
		"a public IP": func(ctx context.Context, c *controller, _ *machine) (bool, error) {
			_, _, err := c.EnsurePublicIP(ctx, stackit.PublicIPSpec{Identity: identity})
			return true, err
		},
	}
	clouds := map[string]fake.Options{
		"instant":   {},
		"quick":     *quick,
		"realistic": fake.Realistic(),
		"list lag":  {ListLag: time.Minute},
		"read lag":  {ReadLag: 10 * time.Second, BootTime: 30 * time.Second},
	}
	for style, step := range steps {
		for cloud, opts := range clouds {
			t.Run(style+"/"+cloud, func(t *testing.T) {
				s := quickly(newMachine, step)
				s.Options = &opts
				s.Skip = only("overlap")
				faketest.Explore(t, s)
			})
		}
	}
}

func TestTheRunsOfASequentialControllerRepeatExactly(t *testing.T) {
	explore := func() (runs [][]fake.Call) {
		s := quickly(newMachine, func(ctx context.Context, c *controller, m *machine) (bool, error) {
			_, _, err := c.ProvisionServer(ctx, m.spec())
			return true, err
		})
		s.Faults = map[string]fake.Effect{"throttled": fake.RateLimit(0)}
		s.Check = func(cloud *fake.Cloud, _ *machine) error {
			runs = append(runs, cloud.Calls())
			return nil
		}
		faketest.Explore(t, s)
		return runs
	}
	first := explore()
	second := explore()
	require.Len(t, second, len(first))
	for i := range first {
		require.Equal(t, first[i], second[i], "run %d", i)
	}
}

package faketest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// These reconcilers have the bugs that providers have had. Each is also its own correct twin,
// without the lines that its parameter bug turns on.

// A machine is the object that a reconciler works on, and outlives it.
type machine struct {
	networkID, serverID, nicID string
	address                    string
	// team is in the spec, and appliedTeam in the status.
	team, appliedTeam     string
	deleteSent, isDeleted bool
}

var (
	identity = stackit.Labels{"machine": "m"}
	pool     = stackit.PoolRef{LoadBalancer: "lb", Pool: "api"}
)

func (m *machine) spec() stackit.ServerSpec {
	return stackit.ServerSpec{Name: "m", Identity: identity, MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: m.networkID}
}

func newMachine(_ *testing.T, cloud *fake.Cloud) *machine {
	return &machine{networkID: cloud.SeedNetwork(stackit.NetworkSpec{Name: "nodes"}).ID}
}

// runningMachine has a NIC of its own, and is one of two targets.
func runningMachine(t *testing.T, cloud *fake.Cloud) *machine {
	m := newMachine(t, cloud)
	nic := cloud.SeedNIC(stackit.NICSpec{Name: "m", Identity: identity, NetworkID: m.networkID})
	m.nicID, m.serverID = nic.ID, cloud.SeedServer(stackit.ServerSpec{Name: "m", Identity: identity, NICIDs: []string{nic.ID}}).ID
	other := cloud.SeedServer(stackit.ServerSpec{Name: "other", NetworkID: m.networkID})
	cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
		Name: pool.LoadBalancer, NetworkID: m.networkID, Listeners: []stackit.Listener{{Port: 443, Pool: pool.Pool}},
		Pools: []stackit.TargetPool{{Name: pool.Pool, Port: 443, Targets: []stackit.Target{{Name: "m", IP: nic.IPv4}, {Name: "other", IP: other.NICs[0].IPv4}}}},
	})
	return m
}

// A controller has both the library's client and plain HTTP.
type controller struct {
	*stackit.Client
	config stackit.Config
	// createdID is lost in a crash.
	createdID string
}

type reconciler func(ctx context.Context, c *controller, m *machine, bug bool) (done bool, err error)

func scenario(seed func(*testing.T, *fake.Cloud) *machine, reconcile reconciler, bug bool) faketest.Scenario[*machine] {
	return faketest.Scenario[*machine]{Seed: seed, Start: func(_ context.Context, config stackit.Config, m *machine) (faketest.Step, error) {
		client, err := stackit.New(config)
		c := &controller{Client: client, config: config}
		return func(ctx context.Context) (bool, error) { return reconcile(ctx, c, m, bug) }, err
	}}
}

// post creates the machine's server in plain HTTP, whatever exists.
func (c *controller) post(ctx context.Context, m *machine) (id string, _ error) {
	body := fmt.Appendf(nil, `{"name": "m", "labels": {"machine": "m"}, "machineType": %q, "imageId": %q, "networking": {"networkId": %q}}`,
		fake.MachineType, fake.ImageID, m.networkID)
	url := c.config.Endpoints.IaaS + "/v2/projects/" + c.config.ProjectID + "/regions/" + c.config.Region + "/servers"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	resp, err := (&http.Client{Transport: c.config.Transport}).Do(req)
	if err != nil {
		return "", err
	}
	var server struct{ ID string }
	err = errors.Join(json.NewDecoder(resp.Body).Decode(&server), resp.Body.Close())
	return server.ID, err
}

func ignoreNotFound(err error) error {
	if errors.Is(err, stackit.ErrNotFound) {
		return nil
	}
	return err
}

func createSentAgainBlindly(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	server, err := c.FindServer(ctx, identity)
	if !errors.Is(err, stackit.ErrNotFound) {
		return err == nil && server.Ready(), err
	}
	if _, err = c.post(ctx, m); err != nil && bug {
		_, err = c.post(ctx, m)
	}
	return false, err
}

// idStoredTooLate looks for the server only after its own create has failed.
func idStoredTooLate(ctx context.Context, c *controller, m *machine, bug bool) (_ bool, err error) {
	if m.serverID == "" && c.createdID == "" && !bug {
		if server, err := c.FindServer(ctx, identity); ignoreNotFound(err) != nil {
			return false, err
		} else if err == nil {
			c.createdID = server.ID
		}
	}
	if m.serverID == "" && c.createdID == "" {
		if c.createdID, err = c.post(ctx, m); err != nil {
			server, err := c.FindServer(ctx, identity)
			if err != nil {
				return false, err
			}
			c.createdID = server.ID
		}
	}
	// A crash runs no deferred call.
	defer func() { m.serverID = c.createdID }()
	_, err = c.WaitServerActive(ctx, c.createdID)
	return true, err
}

func errorTakenForAbsence(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if _, err := c.GetServer(ctx, m.serverID); err != nil && (bug || errors.Is(err, stackit.ErrNotFound)) {
		return true, nil
	}
	return true, c.TeardownServer(ctx, stackit.Teardown{ServerID: m.serverID})
}

func finalizerDroppedEarly(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if bug {
		return true, c.DeleteServer(ctx, m.serverID)
	}
	progress, err := c.AdvanceServerTeardown(ctx, stackit.Teardown{ServerID: m.serverID})
	return progress.Done, err
}

func nicLeftBehind(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if _, err := c.GetServer(ctx, m.serverID); bug && errors.Is(err, stackit.ErrNotFound) {
		return true, nil
	}
	if err := c.TeardownServer(ctx, stackit.Teardown{ServerID: m.serverID}); err != nil {
		return false, err
	}
	return true, c.DeleteNIC(ctx, m.nicID)
}

// targetLeftBehind needs the server for its address, so it must remove the target first.
func targetLeftBehind(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if !bug {
		return true, c.TeardownServer(ctx, stackit.Teardown{ServerID: m.serverID, Pools: []stackit.PoolRef{pool}})
	}
	server, err := c.GetServer(ctx, m.serverID)
	if err != nil {
		return true, ignoreNotFound(err)
	}
	if err := c.TeardownServer(ctx, stackit.Teardown{ServerID: m.serverID}); err != nil {
		return false, err
	}
	_, err = c.RemoveTargets(ctx, pool, addressesOf(server))
	return true, err
}

func progressStoredTooEarly(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if !m.deleteSent {
		m.deleteSent = bug
		if err := c.DeleteServer(ctx, m.serverID); err != nil {
			return false, err
		}
		m.deleteSent = true
	}
	server, err := c.GetServer(ctx, m.serverID)
	if err == nil && server.Err() != nil {
		m.deleteSent = false
	}
	return err != nil, ignoreNotFound(err)
}

// poolBuiltFromAPartialView leaves out a server that it cannot read, until the next pass.
func poolBuiltFromAPartialView(ctx context.Context, c *controller, _ *machine, bug bool) (done bool, _ error) {
	servers, err := c.ListServers(ctx, stackit.ServerFilter{All: true, OmitNICs: true})
	if err != nil {
		return false, err
	}
	var set stackit.TargetSet
	var failure error
	for _, listed := range servers {
		if listed.Name != "m" && listed.Name != "other" {
			continue
		}
		server, err := c.GetServer(ctx, listed.ID)
		if err != nil && !bug {
			return false, err
		} else if err != nil {
			failure = err
			continue
		}
		set.Targets = append(set.Targets, stackit.Target{Name: server.Name, IP: server.NICs[0].IPv4})
	}
	_, err = c.SetTargets(ctx, pool, set)
	return true, errors.Join(failure, err)
}

func halfMadeServerTakenAsDone(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if _, err := c.FindServer(ctx, identity); err == nil && bug {
		return true, nil
	}
	spec := m.spec()
	spec.AllowedAddresses = podRange
	_, _, err := c.ProvisionServer(ctx, spec)
	return true, err
}

// clientMadeForEachPass forgets its creates, which a lagging list does not show.
func clientMadeForEachPass(ctx context.Context, c *controller, m *machine, bug bool) (_ bool, err error) {
	if bug {
		if c.Client, err = stackit.New(c.config); err != nil {
			return false, err
		}
	}
	server, _, err := c.EnsureServer(ctx, m.spec())
	return err == nil && server.Ready(), err
}

package faketest_test

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// These reconcilers survive a request that fails once, but not a lasting refusal, a second
// controller, an event or a fault of their store. Each is its own correct twin without bug.

func takenAsFinal(refusal error) reconciler {
	return func(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
		server, _, err := c.EnsureServer(ctx, m.spec())
		if bug && errors.Is(err, refusal) {
			return true, nil
		}
		return err == nil && server.Ready(), err
	}
}

// replacedAfterAFailedRead takes a server that it cannot read for a broken one.
func replacedAfterAFailedRead(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	server, _, err := c.ProvisionServer(ctx, m.spec())
	if err != nil {
		return false, err
	}
	_, err = c.ListNICs(ctx, stackit.NICFilter{ServerID: server.ID})
	if err != nil && bug {
		return false, c.TeardownServer(ctx, stackit.Teardown{ServerID: server.ID})
	}
	return true, err
}

// createThatTrustsItsLookUp never looks whether another controller has created too.
func createThatTrustsItsLookUp(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if !bug {
		_, _, err := c.ProvisionServer(ctx, m.spec())
		return true, err
	}
	servers, err := c.ListServers(ctx, stackit.ServerFilter{Labels: identity})
	if err != nil || len(servers) > 0 {
		return err == nil && servers[0].Ready(), err
	}
	_, err = c.post(ctx, m)
	return false, err
}

// editMarkedAsSeen records the spec as it is after the work, not the one that it has applied.
func editMarkedAsSeen(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if m.serverID != "" && m.appliedTeam == m.team {
		return true, nil
	}
	team := m.team
	spec := m.spec()
	if team != "" {
		spec.Labels = stackit.Labels{"team": team}
	}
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
}

// deleteThatNeedsTheID takes a machine without an ID for one without a server.
func deleteThatNeedsTheID(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if m.isDeleted && m.serverID == "" && bug {
		return true, nil
	}
	if m.isDeleted {
		return true, c.TeardownServer(ctx, stackit.Teardown{Identity: identity})
	}
	server, _, err := c.EnsureServer(ctx, m.spec())
	if err != nil || !server.Ready() {
		return false, err
	}
	m.serverID = server.ID
	return true, nil
}

// deleteThatTrustsTheStore stores the ID at once, so only a crash can leave a server without one.
func deleteThatTrustsTheStore(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if m.isDeleted && m.serverID == "" && bug {
		return true, nil
	}
	if m.isDeleted {
		return true, c.TeardownServer(ctx, stackit.Teardown{Identity: identity})
	}
	server, _, err := c.EnsureServer(ctx, m.spec())
	if err != nil {
		return false, err
	}
	m.serverID = server.ID
	return server.Ready(), nil
}

// waitForTheStoredID notices a missing server only once that has been ready.
func waitForTheStoredID(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if bug && m.serverID != "" && m.address == "" {
		server, err := c.GetServer(ctx, m.serverID)
		if err != nil || !server.Ready() {
			return false, err
		}
	}
	server, _, err := c.EnsureServer(ctx, m.spec())
	if err != nil {
		return false, err
	}
	m.serverID = server.ID
	if server.Ready() {
		m.address = server.NICs[0].IPv4.String()
	}
	return server.Ready(), nil
}

func failedBootTakenAsDone(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	_, _, err := c.ProvisionServer(ctx, m.spec())
	if !errors.Is(err, stackit.ErrServerFailed) {
		return true, err
	}
	if bug {
		return true, nil
	}
	return false, c.TeardownServer(ctx, stackit.Teardown{Identity: identity})
}

func (m *machine) store(server *stackit.Server) {
	m.serverID = server.ID
	m.address = server.NICs[0].IPv4.String()
}

func idStoredOnlyByItsMaker(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	server, change, err := c.ProvisionServer(ctx, m.spec())
	if err == nil && (change == stackit.Created || !bug) {
		m.store(server)
	}
	return true, err
}

func writeStatus(ctx context.Context, m *machine, server *stackit.Server) error {
	return faketest.Write(ctx, "status", func() error {
		m.store(server)
		return nil
	})
}

func failedWriteIgnored(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	server, _, err := c.ProvisionServer(ctx, m.spec())
	if err != nil {
		return false, err
	}
	err = writeStatus(ctx, m, server)
	if bug {
		return true, nil
	}
	return true, err
}

// writeRemembered asks its memory what is stored, and not the store.
func writeRemembered(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	server, _, err := c.ProvisionServer(ctx, m.spec())
	if err != nil || bug && c.createdID == server.ID {
		return true, err
	}
	if err := writeStatus(ctx, m, server); err != nil {
		return false, err
	}
	c.createdID = server.ID
	return true, nil
}

// statusInTwoWrites takes the first of its writes as proof of the second.
func statusInTwoWrites(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	if m.serverID != "" && (m.address != "" || bug) {
		return true, nil
	}
	server, _, err := c.ProvisionServer(ctx, m.spec())
	if err != nil {
		return false, err
	}
	err = faketest.Write(ctx, "ID", func() error {
		m.serverID = server.ID
		return nil
	})
	if err != nil {
		return false, err
	}
	return true, writeStatus(ctx, m, server)
}

// staleReadTrusted takes a server for a leftover if the machine that it has read has no ID.
func staleReadTrusted(ctx context.Context, c *controller, m *machine, bug bool) (bool, error) {
	cached, err := faketest.Read(ctx, "machine", func() (machine, error) { return *m, nil })
	if err != nil || cached.serverID != "" {
		return true, err
	}
	if bug {
		if err := c.TeardownServer(ctx, stackit.Teardown{Identity: identity}); err != nil {
			return false, err
		}
	}
	server, _, err := c.ProvisionServer(ctx, m.spec())
	if err != nil {
		return false, err
	}
	return false, writeStatus(ctx, m, server)
}

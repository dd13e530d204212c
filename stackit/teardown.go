package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stackit-machinery/machinery/internal/transport"
)

// A Teardown describes a machine to remove. It needs a ServerID or an Identity.
//
// With a ServerID only that server goes, whoever shares its name or labels.
// Without one, every server with the Identity goes. A name alone deletes nothing
// unless Migrated is set.
//
// Leftovers are only what the fields below say. Data volumes, NICs that the user
// supplied, a network's own NICs and whatever is attached to another server all
// stay. While another server has the Identity or the Name, only what was seen on
// the deleted server is a leftover.
type Teardown struct {
	ServerID string
	// Name is the machine's name.
	Name string
	// NetworkID makes the NICs in that network that carry the Identity leftovers,
	// even if no server was ever made.
	NetworkID string
	Identity  Labels
	// Migrated is for a machine made through OpenStack, which has no labels. It
	// needs Name and Identity. Whatever has exactly that name and none of the
	// Identity's keys then matches too: a server, unless its NICs are all outside
	// NetworkID, and as leftovers NICs in NetworkID and volumes.
	Migrated bool
	// Pools lose the targets that have the server's current addresses. An absent
	// balancer or pool is no error, and a pool's last target stays.
	Pools []PoolRef
}

// A TeardownProgress is how far a teardown has come.
type TeardownProgress struct {
	// Done is whether the server and its leftovers are gone.
	Done bool
	// LastTargetKept lists the pools that still hold an address of the machine,
	// because it is their last target.
	LastTargetKept []PoolRef
}

func (t Teardown) checked() (Teardown, error) {
	var k check
	t.ServerID = k.optionalID("ServerID", t.ServerID)
	t.NetworkID = k.optionalID("NetworkID", t.NetworkID)
	k.labels("Identity", t.Identity)
	if len(t.Identity) == 0 && t.Migrated {
		k.add("Identity", "is required with Migrated")
	} else if len(t.Identity) == 0 && t.ServerID == "" {
		k.add("Identity", "is required without a ServerID")
	}
	if t.Migrated && t.Name == "" {
		k.add("Name", "is required with Migrated")
	}
	for i, pool := range t.Pools {
		k.poolRef(item("Pools", i), pool)
	}
	return t, k.err()
}

func (t Teardown) resource() string {
	return KindServer.named(cmp.Or(t.ServerID, t.Name, t.Identity.text()))
}

// identifies reports whether a resource carries the Identity, if there is one.
func (t Teardown) identifies(s summary) bool { return len(t.Identity) > 0 && s.labels.has(t.Identity) }

// inherits reports whether a resource matches by name, as a migrated one.
func (t Teardown) inherits(s summary) bool {
	return t.Migrated && s.name == t.Name && !s.labels.hasAnyKey(t.Identity)
}

// condemns reports whether a server, read with its NICs, is to go.
func (t Teardown) condemns(server *Server) bool {
	if t.ServerID != "" {
		return server.ID == t.ServerID
	}
	elsewhere := t.NetworkID != "" && len(server.NICs) > 0 &&
		!slices.ContainsFunc(server.NICs, func(n NIC) bool { return n.NetworkID == t.NetworkID })
	return t.identifies(server.summary()) || t.inherits(server.summary()) && !elsewhere
}

// TeardownServer removes a machine completely, and blocks until it is gone: its
// targets first, then the server, and then its leftovers. The server stays until
// its targets have been dealt with. Within a step it carries on past a failure
// and returns all the errors, joined.
//
// It can be called again after any failure, and succeeds if nothing is there. It
// gives [ErrOutcomeUnknown] while a create for the Identity may still appear.
func (c *Client) TeardownServer(ctx context.Context, t Teardown) (err error) {
	ctx, end := c.begin(ctx, "TeardownServer", t.resource())
	defer end(&err)
	if t, err = t.checked(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.waitTimeout)
	defer cancel()
	var gone []string
	for {
		progress, going, err := c.advanceTeardown(ctx, t, gone)
		if progress.Done || err != nil {
			return err
		}
		for _, id := range going {
			if err := c.poller.waitGone(ctx, id); err != nil {
				return err
			}
		}
		if gone = append(gone, going...); len(going) == 0 {
			if err := transport.Sleep(ctx, c.pollInterval); err != nil {
				return fmt.Errorf("waiting for leftovers to be released: %w", err)
			}
		}
	}
}

// AdvanceTeardown is [Client.TeardownServer] for callers that requeue: it does
// what can be done now and does not wait. Call it with the same Teardown until
// the progress is Done.
func (c *Client) AdvanceTeardown(ctx context.Context, t Teardown) (progress TeardownProgress, err error) {
	ctx, end := c.begin(ctx, "AdvanceTeardown", t.resource())
	defer end(&err)
	if t, err = t.checked(); err != nil {
		return progress, err
	}
	progress, _, err = c.advanceTeardown(ctx, t, nil)
	return progress, err
}

// A teardownStep is one pass over a Teardown, under its lock.
type teardownStep struct {
	*Client
	Teardown
	*teardownRecord
}

// advanceTeardown makes one pass, knowing some servers to be gone. It returns
// those that are on their way.
func (c *Client) advanceTeardown(ctx context.Context, t Teardown, gone []string) (progress TeardownProgress, going []string, err error) {
	key := subject{c.scope, "teardown", fmt.Sprint(t.ServerID, "?", t.Identity.text(), "?", t.Name, "?", t.Migrated, "?", t.NetworkID)}
	unlock, err := c.ledger.locks.Lock(ctx, key)
	if err != nil {
		return progress, nil, err
	}
	defer unlock()
	step := teardownStep{c, t, c.ledger.teardowns.open(key)}
	for _, id := range gone {
		step.gone[id] = true
	}

	going, err = step.removeServers(ctx)
	if err == nil && len(going) == 0 {
		progress.Done, err = step.removeLeftovers(ctx)
	}
	if err == nil && step.uncertain() {
		progress.Done, err = false, errUncertain
	}
	progress.LastTargetKept = slices.Clone(step.lastTargetKept)
	if progress.Done {
		c.ledger.teardowns.close(key)
	}
	return progress, going, err
}

// uncertain reports whether a create of the machine's server or NIC may still appear.
func (s teardownStep) uncertain() bool {
	unknown := func(kind ResourceKind, within string) bool {
		creates := s.ledger.creates.matching(s.scope, kind, within, s.Identity)
		return slices.ContainsFunc(creates, func(c summary) bool { return c.id == "" })
	}
	return unknown(KindServer, "") || s.NetworkID != "" && unknown(KindNIC, s.NetworkID)
}

// removeServers returns the servers that are not gone yet.
func (s teardownStep) removeServers(ctx context.Context) (going []string, err error) {
	servers, err := s.findServers(ctx)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		s.remember(server)
	}
	if err := s.removeTargets(ctx, servers); err != nil {
		return nil, err
	}
	var failures []error
	for _, server := range servers {
		going = append(going, server.ID)
		if server.Status != ServerDeleting {
			failures = append(failures, about(KindServer, server.ID, s.servers().delete(ctx, server.ID)))
		}
	}
	return going, errors.Join(failures...)
}

// findServers returns the servers that are to go and still exist, with their NICs.
func (s teardownStep) findServers(ctx context.Context) (servers []*Server, err error) {
	// Servers met earlier are read by ID: absence from a list proves nothing.
	ids := slices.Sorted(maps.Keys(s.gone))
	if s.ServerID != "" {
		ids = []string{s.ServerID}
	} else if servers, _, err = s.servers().find(ctx, s.Identity); err != nil {
		return nil, err
	} else if s.Migrated {
		all, err := s.listServers(ctx, nil, false)
		if err != nil {
			return nil, err
		}
		for _, server := range all {
			if s.inherits(server.summary()) {
				ids = append(ids, server.ID)
			}
		}
	}
	servers = slices.DeleteFunc(servers, func(server *Server) bool { return s.gone[server.ID] })
	for _, id := range ids {
		if s.gone[id] || slices.ContainsFunc(servers, func(server *Server) bool { return server.ID == id }) {
			continue
		}
		server, err := s.getServer(ctx, id)
		gone, err := s.servers().gone(id, err)
		_, known := s.gone[id]
		switch {
		case err != nil:
			return nil, err
		case gone && known:
			s.gone[id] = true
		case !gone && (s.condemns(server) || known && server.Status == ServerDeleting):
			servers = append(servers, server)
		}
	}
	return servers, nil
}

func (s teardownStep) removeTargets(ctx context.Context, servers []*Server) error {
	addrs := addressesOf(servers)
	if len(addrs) == 0 {
		return nil
	}
	var failures []error
	for _, pool := range s.Pools {
		outcome, err := s.pools.edit(ctx, pool, poolEdit{remove: addrs, keepLast: true})
		if err != nil && !isAny(err, ErrNotFound, errTerminating) {
			failures = append(failures, fmt.Errorf("%s: %w", pool.resource(), err))
			continue
		}
		s.lastTargetKept = slices.DeleteFunc(s.lastTargetKept, func(p PoolRef) bool { return p == pool })
		if outcome.keptLast {
			s.lastTargetKept = append(s.lastTargetKept, pool)
		}
	}
	return errors.Join(failures...)
}

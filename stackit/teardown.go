package stackit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/check"
	"github.com/stackit-machinery/machinery/internal/labels"
	"github.com/stackit-machinery/machinery/internal/ledger"
	"github.com/stackit-machinery/machinery/internal/pools"
)

// A Teardown describes a machine to remove. It needs a ServerID or an Identity.
//
// With a ServerID only that server goes, whoever shares its name or labels,
// and a name or labels that the API would refuse are no error.
// Without one, every server with the Identity goes. A name alone deletes nothing
// unless Migrated is set.
//
// Leftovers are only what the fields below say. Data volumes, NICs that the user
// supplied, a network's own NICs and whatever is attached to another server all
// stay. While another server has the Identity or the Name, only what was seen on
// the deleted server is a leftover.
type Teardown struct {
	// ServerID is the server's ID, if the caller has stored it.
	ServerID string
	// Name is the machine's name. It finds resources only if Migrated is set.
	Name string
	// NetworkID makes the NICs in that network that carry the Identity leftovers,
	// even if no server was ever made.
	NetworkID string
	// Identity is the labels that the server, and any NIC made for it, were ensured with.
	Identity Labels
	// Migrated is for a machine made through OpenStack, which has no labels. It
	// needs Name and Identity. Whatever has exactly that name and none of the
	// Identity's keys then matches too: a server, unless its NICs are all outside
	// NetworkID, and as leftovers NICs in NetworkID and volumes.
	Migrated bool
	// Pools lose the targets that have the server's current addresses. An absent
	// balancer or pool is no error, and a pool's last target stays. So does the
	// target of a server that is already gone: see [Client.AuditTargets].
	Pools []PoolRef
}

// A TeardownProgress is how far a teardown has come.
type TeardownProgress struct {
	// Done is whether all that was to go is gone.
	Done bool
	// LastTargetKept lists the pools that still hold an address of the machine,
	// because it is their last target. Once a teardown is Done, a repeat knows of none.
	LastTargetKept []PoolRef
}

func (t Teardown) checked() (Teardown, error) {
	var in check.Input
	t.ServerID = in.OptionalID("ServerID", t.ServerID)
	t.NetworkID = in.OptionalID("NetworkID", t.NetworkID)
	// A machine that is known by its ID or its name must go even if no resource can
	// carry its labels. Such labels then match nothing.
	if t.Migrated {
		// The keys are what spares another machine with the same name.
		labels.CheckKeys(&in, "Identity", t.Identity)
	} else if t.ServerID == "" {
		labels.Check(&in, "Identity", t.Identity)
	}
	if len(t.Identity) == 0 && t.Migrated {
		in.Fail("Identity", "is required with Migrated")
	} else if len(t.Identity) == 0 && t.ServerID == "" {
		in.Fail("Identity", "is required without a ServerID")
	}
	if t.Migrated && t.Name == "" {
		in.Fail("Name", "is required with Migrated")
	}
	for i, pool := range t.Pools {
		pool.check(&in, check.Item("Pools", i))
	}
	return t, in.Err()
}

func (t Teardown) resource() string {
	return KindServer.describe(cmp.Or(t.ServerID, t.Name, labels.String(t.Identity)))
}

// identifies reports whether a resource carries the Identity, if there is one.
func (t Teardown) identifies(s ledger.Summary) bool {
	return len(t.Identity) > 0 && labels.Contain(s.Labels, t.Identity)
}

// inherits reports whether a resource matches by name, as a migrated one.
func (t Teardown) inherits(s ledger.Summary) bool {
	return t.Migrated && s.Name == t.Name && !labels.ShareKey(s.Labels, t.Identity)
}

// awaitsNICs reports whether a server matches by name alone, and is too new to
// show whether it is in the network.
func (t Teardown) awaitsNICs(server *Server) bool {
	return t.ServerID == "" && t.NetworkID != "" && t.inherits(server.summary()) &&
		server.Status == ServerStatusCreating && len(server.NICs) == 0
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
// returns [ErrOutcomeUnknown] while a create for the Identity may still appear,
// [ErrFailed] if the cloud gives up on a deletion, and [ErrInUse] for a leftover
// that stays attached to something other than a server.
func (c *Client) TeardownServer(ctx context.Context, t Teardown) (err error) {
	ctx, end := c.observers.begin(ctx, "TeardownServer", t.resource())
	defer end(&err)
	if t, err = t.checked(); err != nil {
		return err
	}
	return c.teardowns.run(ctx, t)
}

// A teardownRunner removes machines.
type teardownRunner struct {
	servers  collection[*Server]
	reader   serverReader
	poller   *serverPoller
	nics     collection[*NIC]
	nicStore nicStore
	volumes  collection[*Volume]
	pools    *pools.Editor
	book     ledger.Book
	records  *ledger.Records[teardownRecord]
	waiter   waiter
}

func (r teardownRunner) run(ctx context.Context, t Teardown) error {
	ctx, cancel := context.WithTimeout(ctx, r.waiter.timeout)
	defer cancel()
	var gone []string
	for {
		progress, going, err := r.advance(ctx, t, gone)
		if progress.Done || err != nil {
			return err
		}
		for _, id := range going {
			if err := r.poller.waitDeleted(ctx, id); err != nil {
				return err
			}
		}
		if gone = append(gone, going...); len(going) == 0 {
			if err := batch.Sleep(ctx, r.waiter.interval); err != nil {
				return fmt.Errorf("waiting for the cloud to catch up: %w", err)
			}
		}
	}
}

// AdvanceServerTeardown is [Client.TeardownServer] for callers that requeue: it does
// what can be done now and does not wait. Call it with the same Teardown until
// the progress is Done.
func (c *Client) AdvanceServerTeardown(ctx context.Context, t Teardown) (progress TeardownProgress, err error) {
	ctx, end := c.observers.begin(ctx, "AdvanceServerTeardown", t.resource())
	defer end(&err)
	if t, err = t.checked(); err != nil {
		return progress, err
	}
	progress, _, err = c.teardowns.advance(ctx, t, nil)
	return progress, err
}

package stackit

import (
	"cmp"
	"context"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A Teardown describes a machine to remove. It needs a ServerID or an Identity.
//
// With a ServerID only that server goes, whoever shares its name or labels,
// and a name or labels that the API would refuse are no error.
// Without one, every server with the Identity goes. A name alone deletes nothing
// unless Migrated is set.
//
// Leftovers are a boot volume that was to go with the server, if the role allows reading and
// deleting it, and what the fields below say. Data volumes, NICs that the user
// supplied, a network's own NICs and whatever is attached to another server all
// stay. While another server has the Identity or the Name, only what this process has seen on
// the deleted server is a leftover. The rest goes with the last namesake's teardown.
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
	// Identity's keys then matches too: a server, if it has a NIC in NetworkID or that is
	// empty, and as leftovers NICs in NetworkID and volumes. A booting or failed server
	// that has no NIC anywhere is spared, since it may be another cluster's.
	Migrated bool
	// Pools lose the targets that have the server's current addresses. An absent
	// balancer or pool is no error, and a pool's last target stays. So does the
	// target of a server that is already gone: see [Client.AuditTargets]. If a booting
	// server does not show its NICs and the role does not allow listing them, the
	// teardown waits up to five minutes for them.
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
	return describe(kind.Server, cmp.Or(t.ServerID, t.Name, labels.String(t.Identity)))
}

func (t Teardown) owner() owner {
	o := owner{serverID: t.ServerID, labels: t.Identity, networkID: t.NetworkID}
	if t.Migrated {
		o.name = t.Name
	}
	return o
}

// TeardownServer removes a machine completely, and blocks until it is gone: its
// targets first, then the server, and then its leftovers. The server stays until
// its targets have been dealt with. Within a step it carries on past a failure
// and returns all the errors, joined.
//
// It can be called again after any failure, and succeeds if nothing is there. It
// returns [ErrOutcomeUnknown] while a create for the Identity may still appear,
// and [ErrInUse] for a leftover that stays attached to something other than a server
// for five minutes. A detached boot volume that the API refuses to delete for as long, such as
// one with a snapshot, is reported once, and then left.
//
// A teardown that has been held up reads again before it deletes. It returns [ErrConflict] for
// what has lost the Identity or the Name meanwhile, and the next call judges that anew.
//
// A delete that the cloud does not carry out is sent three times in all. Then the result
// is [ErrFailed], with the status and the cloud's message: after about five minutes or, while
// it is DELETING, after 20 for a server and 30 for a volume.
//
// If a Migrated teardown cannot tell whose a server with the Name is, it removes the rest,
// and returns [ErrAmbiguous] for one that has failed, or [ErrNotReady] for one that is still
// booting after five minutes. A teardown with its ServerID removes such a server.
func (c *Client) TeardownServer(ctx context.Context, t Teardown) (err error) {
	ctx, end := c.observers.begin(ctx, "TeardownServer", t.resource())
	defer end(&err)
	_, err = c.teardownServer(ctx, c.engine.Finish, t)
	return err
}

// AdvanceServerTeardown is [Client.TeardownServer] for callers that requeue: it does
// what can be done now and does not wait. Call it with the same Teardown until
// the progress is Done.
func (c *Client) AdvanceServerTeardown(ctx context.Context, t Teardown) (progress TeardownProgress, err error) {
	ctx, end := c.observers.begin(ctx, "AdvanceServerTeardown", t.resource())
	defer end(&err)
	return c.teardownServer(ctx, c.engine.Step, t)
}

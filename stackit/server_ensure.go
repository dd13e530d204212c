package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// EnsureServer returns the server with the spec's Identity, creating it if there
// is none. It does not wait: a new server is still booting. Concurrent and
// repeated calls on one Client make one server, and a repeat that finds it as it
// should be costs one read.
//
// If another process has made a twin at the same time, one of the two is withdrawn by the Client that
// made it, in this call or a later one. That never happens to a server that was returned as ready.
// Until then the error is retryable.
//
// A server that has failed is returned with a nil error, and is not replaced:
// see [Server.Err]. One that exists is brought to the spec, or is returned together with
// [ErrSpecMismatch]: see [ServerSpec]. Several are [ErrAmbiguous], and one that is being
// deleted is [ErrNotReady]. A create can return [ErrMissingReference], [ErrQuotaExceeded],
// [ErrInUse] and [ErrOutcomeUnknown].
func (c *Client) EnsureServer(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureServer", spec.Name, c.serversWithNICs, spec.checked, c.serverSpec)
}

// ProvisionServer ensures the server, waits for it to be active, and completes
// it. A nil error means that the result satisfies the spec: see [Server.Satisfies].
// It can be called again after any failure, by this process or the next. It sits out a rate limit, and
// a race with other processes, which all get the same server.
//
// It returns the errors of [Client.EnsureServer] and [Client.WaitServerActive].
// A server that has failed is [ErrServerFailed], and is left for the caller to
// delete. One that is stopped, or active without its NIC, is [ErrNotReady].
func (c *Client) ProvisionServer(ctx context.Context, spec ServerSpec) (_ *Server, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "ProvisionServer", describe(kind.Server, spec.Name), ErrServerNotFound)
	defer end(&err)
	spec, err = spec.checked()
	if err != nil {
		return nil, Unchanged, err
	}
	return c.provision(ctx, spec)
}

// DiffServer returns the fields in which the spec's server differs from it, whether
// [Client.EnsureServer] would apply them or refuse them. It only reads, and reads everything anew.
// What a server does not show yet while it boots is no difference. It returns the errors
// of [Client.FindServer].
func (c *Client) DiffServer(ctx context.Context, spec ServerSpec) (_ []Difference, err error) {
	ctx, end := c.observers.begin(ctx, "DiffServer", describe(kind.Server, spec.Name), ErrServerNotFound)
	defer end(&err)
	spec, err = spec.checked()
	if err != nil {
		return nil, err
	}
	var server *Server
	if spec.ID != "" {
		server, err = c.serversWithNICs.Get(ctx, spec.ID)
	} else {
		server, err = c.serversWithNICs.FindOne(ctx, engine.Query{Labels: spec.Identity})
	}
	if err != nil {
		return nil, err
	}
	c.forgetGroupNames(server)
	table, err := c.compareServer(ctx, server, spec, c.readBootDisk, &serverEdit{})
	return table.differences(), err
}

// Satisfies reports whether the server is active, has the NICs that the spec names, each with an
// address, and differs from the spec in nothing that it shows. If it is merely not complete,
// [Client.ProvisionServer] waits for that, and so does ensuring it again until this is true. To
// compare its boot volume, its service account and groups that are given by name too, use
// [Client.DiffServer].
func (s *Server) Satisfies(spec ServerSpec) bool {
	// The spec is only cleaned, as it need not be complete.
	spec, _ = spec.checked()
	differences := spec.fields(s, serverFacts{}, &serverEdit{}).differences()
	return s.Ready() && spec.hasItsNICs(s) && len(differences) == 0
}

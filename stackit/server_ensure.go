package stackit

import (
	"context"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// EnsureServer returns the server with the spec's Identity, creating it if there
// is none. It does not wait: a new server is still booting. Concurrent and
// repeated calls on one Client make one server, and a repeat that finds it as it
// should be costs one read.
//
// A server that has failed is returned with a nil error, and is not replaced:
// see [Server.Err]. One that differs in machine type, zone, network, NICs or, where the
// API reports it, image is [ErrSpecMismatch]: see [BootVolume]. Several are
// [ErrAmbiguous], and one that is being deleted is [ErrNotReady]. A create can
// return [ErrMissingReference], [ErrQuotaExceeded], [ErrInUse] and [ErrOutcomeUnknown].
func (c *Client) EnsureServer(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureServer", spec.Name, c.serversWithNICs, spec.checked, c.serverSpec)
}

// ProvisionServer ensures the server, waits for it to be active, and completes
// it. A nil error means that the result satisfies the spec: see [Server.Satisfies].
// It can be called again after any failure, by this process or the next.
//
// It returns the errors of [Client.EnsureServer] and [Client.WaitServerActive].
// A server that has failed is [ErrServerFailed], and is left for the caller to
// delete. One that is active without its NIC is [ErrNotReady].
func (c *Client) ProvisionServer(ctx context.Context, spec ServerSpec) (_ *Server, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "ProvisionServer", describe(kind.Server, spec.Name), ErrServerNotFound)
	defer end(&err)
	spec, err = spec.checked()
	if err != nil {
		return nil, Unchanged, err
	}
	return c.provision(ctx, spec)
}

// Satisfies reports whether nothing of the spec is still to come: the server is active, and
// has the NICs that the spec names, each with an address and with the spec's AllowedAddresses.
// If not, [Client.ProvisionServer] waits for that, and ensuring the server again once it is
// active adds the addresses. The fields that cannot change are compared by Ensure, not here.
func (s *Server) Satisfies(spec ServerSpec) bool {
	hasNIC := func(matches func(NIC) bool) bool {
		return slices.ContainsFunc(s.NICs, func(nic NIC) bool { return matches(nic) && len(nic.addresses()) > 0 })
	}
	lacksNIC := func(id string) bool { return !hasNIC(func(nic NIC) bool { return nic.ID == check.CleanID(id) }) }
	hasFirstNIC := hasNIC(func(nic NIC) bool { return spec.NetworkID == "" || spec.usesNIC(nic) })
	return s.Ready() && hasFirstNIC && !slices.ContainsFunc(spec.NICIDs, lacksNIC) && !slices.ContainsFunc(s.NICs, spec.lacksAddresses)
}

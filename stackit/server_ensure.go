package stackit

import (
	"context"
	"slices"
)

// EnsureServer returns the server with the spec's Identity, creating it if there
// is none. It does not wait: a new server is still booting. Concurrent and
// repeated calls on one Client make one server, and a repeat that finds it as it
// should be costs one read.
//
// A server that has failed is returned with a nil error, and is not replaced:
// see [Server.Err]. One that differs in machine type, zone, network or, where the
// API reports it, image is [ErrSpecMismatch]: see [BootVolume]. Several are
// [ErrAmbiguous], and one that is being deleted is [ErrNotReady]. A create can
// return [ErrMissingReference], [ErrQuotaExceeded], [ErrInUse] and [ErrOutcomeUnknown].
func (c *Client) EnsureServer(ctx context.Context, spec ServerSpec) (_ *Server, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "EnsureServer", KindServer.describe(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.provisioner.ensure(ctx, spec)
}

// ProvisionServer ensures the server, waits for it to be active, and completes
// it. A nil error means that the result satisfies the spec: see [Server.Satisfies].
// It can be called again after any failure, by this process or the next.
//
// It returns the errors of [Client.EnsureServer] and [Client.WaitServerActive].
// A server that has failed is [ErrServerFailed], and is left for the caller to
// delete. One that is active without its NIC is [ErrNotReady].
func (c *Client) ProvisionServer(ctx context.Context, spec ServerSpec) (_ *Server, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "ProvisionServer", KindServer.describe(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.provisioner.provision(ctx, spec)
}

// Satisfies reports whether nothing of the spec is still to come: the server is
// active, and has a NIC that the spec names, with an address and with the spec's
// AllowedAddresses. If not, [Client.ProvisionServer] sees to that, and so does
// ensuring it again once it is active. The fields that cannot change are Ensure's
// to compare.
func (s *Server) Satisfies(spec ServerSpec) bool {
	anyNIC := spec.NetworkID == "" && len(spec.NICIDs) == 0
	connected := slices.ContainsFunc(s.NICs, func(nic NIC) bool { return (anyNIC || spec.usesNIC(nic)) && len(nic.addresses()) > 0 })
	return s.Ready() && connected && !slices.ContainsFunc(s.NICs, spec.lacksAddresses)
}

package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/iaas"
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
// give [ErrMissingReference], [ErrQuotaExceeded], [ErrInUse] and [ErrOutcomeUnknown].
func (c *Client) EnsureServer(ctx context.Context, spec ServerSpec) (_ *Server, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsureServer", KindServer.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.ensureServer(ctx, spec)
}

// ProvisionServer ensures the server, waits for it to be active, and completes
// it. A nil error means that the result satisfies the spec: see [Server.Satisfies].
// It can be called again after any failure, by this process or the next.
//
// It returns the errors of [Client.EnsureServer] and [Client.WaitServerActive].
// A server that has failed is [ErrServerFailed], and is left for the caller to
// delete. One that is active without its NIC is [ErrNotReady].
func (c *Client) ProvisionServer(ctx context.Context, spec ServerSpec) (_ *Server, _ Change, err error) {
	ctx, end := c.begin(ctx, "ProvisionServer", KindServer.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	server, change, err := c.ensureServer(ctx, spec)
	if err != nil {
		return nil, Unchanged, err
	}
	completed, wrote, err := c.awaitAndComplete(ctx, server, spec)
	if err != nil {
		return nil, Unchanged, about(KindServer, server.ID, err)
	}
	if wrote && change == Unchanged {
		change = Updated
	}
	return completed, change, nil
}

func (c *Client) awaitAndComplete(ctx context.Context, server *Server, spec ServerSpec) (_ *Server, wrote bool, err error) {
	if err := server.failure(); err != nil {
		return nil, false, err
	}
	if !server.Satisfies(spec) {
		if server, err = c.poller.waitActive(ctx, server.ID); err != nil {
			return nil, false, err
		}
		// Its network could not be compared until it had a NIC.
		if err := mismatch(server, spec.compare); err != nil {
			return nil, false, err
		}
	}
	// The cloud may have ignored groups that were sent together with supplied NICs.
	var groupIDs []string
	if len(spec.NICIDs) > 0 {
		groupIDs = slices.DeleteFunc(slices.Clone(spec.SecurityGroups), func(group string) bool { return !isUUID(group) })
	}
	if wrote, err = c.completeNICs(ctx, server, spec, groupIDs); err == nil && !server.Satisfies(spec) {
		err = fmt.Errorf("%w: it is active, but does not show its NIC", ErrNotReady)
	}
	return server, wrote, err
}

// Satisfies reports whether nothing of the spec is still to come: the server is
// active, and has a NIC that the spec names, with an address and with the spec's
// AllowedAddresses. If not, [Client.ProvisionServer] sees to that, and so does
// ensuring it again once it is active. The fields that cannot change are Ensure's
// to compare.
func (s *Server) Satisfies(spec ServerSpec) bool {
	anyNIC := spec.NetworkID == "" && len(spec.NICIDs) == 0
	connected := slices.ContainsFunc(s.NICs, func(nic NIC) bool { return (anyNIC || spec.names(nic)) && len(nic.addresses()) > 0 })
	return s.Ready() && connected && !slices.ContainsFunc(s.NICs, spec.lacksAddresses)
}

func (c *Client) ensureServer(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	toCreate := spec
	return c.servers().ensure(ctx, wish[*Server]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels,
		prepare: func(ctx context.Context) error {
			secured, err := c.secureSuppliedNICs(ctx, spec)
			if secured {
				toCreate.SecurityGroups = nil
			}
			return err
		},
		create: func(ctx context.Context, labels Labels) (*Server, error) {
			w, err := c.iaas.CreateServer(ctx, toCreate.payload(labels))
			return converted(w, err, newServer)
		},
		compare:  spec.compare,
		complete: func(ctx context.Context, s *Server) (bool, error) { return c.completeNICs(ctx, s, spec, nil) },
	})
}

// completeNICs adds the spec's allowed addresses, and the given groups, to those
// of the server's NICs that the spec names. It updates s.
func (c *Client) completeNICs(ctx context.Context, s *Server, spec ServerSpec, groupIDs []string) (wrote bool, err error) {
	if s.Status == ServerStatusError {
		return false, nil
	}
	for i, nic := range s.NICs {
		if !spec.names(nic) || !spec.lacksAddresses(nic) && len(missing(nic.SecurityGroupIDs, groupIDs)) == 0 {
			continue
		}
		updated, edited, err := c.editNIC(ctx, nic.ID, c.readNICOf(s.ID, nic.NetworkID), addAddresses(spec.AllowedAddresses), addGroups(groupIDs))
		if errors.Is(err, ErrNotFound) {
			// The caller would take ErrNotFound to be about the server.
			return false, fmt.Errorf("%w: NIC %s has just gone", ErrNotReady, nic.ID)
		}
		if err != nil {
			return false, err
		}
		s.NICs[i].AllowedAddresses, s.NICs[i].SecurityGroupIDs = updated.AllowedAddresses, updated.SecurityGroupIDs
		wrote = wrote || edited
	}
	return wrote, nil
}

// secureSuppliedNICs puts the spec's security groups on the NICs that it
// supplies, because the API may ignore groups that come with them. It returns
// false if there are none, or if the role does not allow it: the groups must
// then go with the create.
func (c *Client) secureSuppliedNICs(ctx context.Context, spec ServerSpec) (secured bool, _ error) {
	if len(spec.NICIDs) == 0 || len(spec.SecurityGroups) == 0 {
		return false, nil
	}
	groups, err := c.securityGroupIDs(ctx, spec.SecurityGroups)
	for _, id := range spec.NICIDs {
		if err != nil {
			break
		}
		_, _, err = c.editNIC(ctx, id, c.iaas.GetNIC, requireUnattached, addGroups(groups))
		err = asReference(err, KindNIC, id)
	}
	if errors.Is(err, ErrForbidden) {
		return false, nil
	}
	return err == nil, err
}

func requireUnattached(nic *iaas.NIC, _ *iaas.NICLists) error {
	if nic.Device != "" {
		return attachedTo(KindNIC, nic.ID, nic.Device)
	}
	return nil
}

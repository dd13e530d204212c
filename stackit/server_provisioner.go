package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/check"
	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A provisioner ensures and completes servers.
type provisioner struct {
	api     *iaas.Client
	servers collection[*Server]
	poller  *serverPoller
	nics    nicStore
	groups  securityGroupStore
}

func (p provisioner) provision(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	server, change, err := p.ensure(ctx, spec)
	if err != nil {
		return nil, Unchanged, err
	}
	completed, wrote, err := p.waitAndComplete(ctx, server, spec)
	if err != nil {
		return nil, Unchanged, withResource(KindServer, server.ID, err)
	}
	if wrote && change == Unchanged {
		change = Updated
	}
	return completed, change, nil
}

func (p provisioner) waitAndComplete(ctx context.Context, server *Server, spec ServerSpec) (_ *Server, wrote bool, err error) {
	if err := server.failure(); err != nil {
		return nil, false, err
	}
	if !server.Satisfies(spec) {
		if server, err = p.poller.waitActive(ctx, server.ID); err != nil {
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
		groupIDs = slices.DeleteFunc(slices.Clone(spec.SecurityGroups), func(group string) bool { return !check.IsUUID(group) })
	}
	if wrote, err = p.completeNICs(ctx, server, spec, groupIDs); err == nil && !server.Satisfies(spec) {
		err = fmt.Errorf("%w: it is active, but does not show its NIC", ErrNotReady)
	}
	return server, wrote, err
}

func (p provisioner) ensure(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	toCreate := spec
	return p.servers.ensure(ctx, ensureRequest[*Server]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels, addLabels: p.api.LabelServer,
		prepare: func(ctx context.Context) error {
			secured, err := p.secureSuppliedNICs(ctx, spec)
			if secured {
				toCreate.SecurityGroups = nil
			}
			return err
		},
		create: func(ctx context.Context, try *transport.Try, set Labels) (*Server, error) {
			w, err := p.api.CreateServer(ctx, try, toCreate.payload(set))
			return converted(w, err, newServer)
		},
		compare:  spec.compare,
		complete: func(ctx context.Context, s *Server) (bool, error) { return p.completeNICs(ctx, s, spec, nil) },
	})
}

// completeNICs adds the spec's allowed addresses, and the given groups, to those
// of the server's NICs that the spec names. It updates s.
func (p provisioner) completeNICs(ctx context.Context, s *Server, spec ServerSpec, groupIDs []string) (wrote bool, err error) {
	if s.Status == ServerStatusError {
		return false, nil
	}
	for i, nic := range s.NICs {
		if !spec.usesNIC(nic) || !spec.lacksAddresses(nic) && len(missing(nic.SecurityGroupIDs, groupIDs)) == 0 {
			continue
		}
		updated, edited, err := p.nics.edit(ctx, nic.ID, p.nics.readerVia(s.ID, nic.NetworkID), addAddresses(spec.AllowedAddresses), addGroups(groupIDs))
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
func (p provisioner) secureSuppliedNICs(ctx context.Context, spec ServerSpec) (secured bool, _ error) {
	if len(spec.NICIDs) == 0 || len(spec.SecurityGroups) == 0 {
		return false, nil
	}
	groups, err := p.groups.resolveIDs(ctx, spec.SecurityGroups)
	for _, id := range spec.NICIDs {
		if err != nil {
			break
		}
		_, _, err = p.nics.edit(ctx, id, p.api.GetNIC, requireUnattached, addGroups(groups))
		err = asMissingReference(err, KindNIC, id)
	}
	if errors.Is(err, ErrForbidden) {
		return false, nil
	}
	return err == nil, err
}

func requireUnattached(nic *iaas.NIC, _ *iaas.NICLists) error {
	if nic.Device != "" {
		return errAttached(KindNIC, nic.ID, nic.Device)
	}
	return nil
}

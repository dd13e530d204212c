package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A provisioner ensures and completes servers.
type provisioner struct {
	api     *iaas.Client
	servers collection[*Server]
	poller  *serverPoller
	nics    nicStore
	groups  securityGroupStore
	// networks and volumes are the Books in which a create claims those that it uses.
	networks, volumes ledger.Book
}

func (p provisioner) provision(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	server, change, err := p.ensure(ctx, spec)
	if err != nil {
		return nil, Unchanged, err
	}
	completed, wrote, err := p.waitAndComplete(ctx, server, spec, change == Created)
	if failure, ok := errors.AsType[*transport.Error](err); ok && errors.Is(err, ErrServerFailed) {
		err = transport.Failure(ErrServerFailed, failure.Message, iaas.Secrets(spec.UserData)...)
	}
	if err != nil {
		return nil, Unchanged, withResource(KindServer, server.ID, err)
	}
	if wrote && change == Unchanged {
		change = Updated
	}
	return completed, change, nil
}

func (p provisioner) waitAndComplete(ctx context.Context, server *Server, spec ServerSpec, isNew bool) (_ *Server, wrote bool, err error) {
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
	groupIDs, err := p.groupsForSuppliedNICs(ctx, spec)
	if err != nil {
		return nil, false, err
	}
	if wrote, err = p.completeNICs(ctx, server, spec, groupIDs, isNew); err == nil && !server.Satisfies(spec) {
		err = fmt.Errorf("%w: it is active, but does not show its NIC", ErrNotReady)
	}
	return server, wrote, err
}

// groupsForSuppliedNICs returns the IDs of the groups that the cloud may have ignored, because
// they were sent together with supplied NICs. Names count only if the role can list groups.
func (p provisioner) groupsForSuppliedNICs(ctx context.Context, spec ServerSpec) ([]string, error) {
	if len(spec.NICIDs) == 0 {
		return nil, nil
	}
	ids, err := p.groups.resolveIDs(ctx, spec.SecurityGroups)
	if errors.Is(err, ErrForbidden) {
		return slices.DeleteFunc(slices.Clone(spec.SecurityGroups), func(group string) bool { return !check.IsUUID(group) }), nil
	}
	return ids, err
}

func (p provisioner) ensure(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	toCreate := spec
	return p.servers.ensure(ctx, ensureRequest[*Server]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels, addLabels: p.api.LabelServer,
		setLabels: func(r *Server, all Labels) { r.Labels = all },
		uses: slices.Concat(
			p.networks.Keys(spec.NetworkID), p.nics.book.Keys(spec.NICIDs...), p.groups.book.Keys(spec.SecurityGroups...),
			p.volumes.Keys(spec.BootVolume.VolumeID), p.volumes.Keys(spec.VolumeIDs...),
		),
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
		complete: func(ctx context.Context, s *Server) (bool, error) { return p.completeNICs(ctx, s, spec, nil, false) },
	})
}

// completeNICs adds the spec's allowed addresses, and the given groups, to those
// of the server's NICs that the spec names. It updates s. isNew is whether the caller created s.
func (p provisioner) completeNICs(ctx context.Context, s *Server, spec ServerSpec, groupIDs []string, isNew bool) (wrote bool, err error) {
	if s.Status == ServerStatusError {
		return false, nil
	}
	for i, nic := range s.NICs {
		if !spec.usesNIC(nic) || !spec.lacksAddresses(nic) && len(missing(nic.SecurityGroupIDs, groupIDs)) == 0 {
			continue
		}
		read := p.nics.readerVia(s.ID, nic.NetworkID)
		if isNew && len(spec.NICIDs) == 0 {
			read = p.nics.readerOfNew(nic)
		}
		updated, edited, err := p.nics.edit(ctx, nic.ID, read, addAddresses(spec.AllowedAddresses), addGroups(groupIDs))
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

// secureSuppliedNICs puts the spec's security groups on the NICs that it supplies, because the
// API may ignore groups that come with them. It returns false if there are none, or if the role
// does not allow the reads that this needs: the groups must then go with the create.
func (p provisioner) secureSuppliedNICs(ctx context.Context, spec ServerSpec) (secured bool, _ error) {
	if len(spec.NICIDs) == 0 || len(spec.SecurityGroups) == 0 {
		return false, nil
	}
	groups, readErr := p.groups.resolveIDs(ctx, spec.SecurityGroups)
	err := readErr
	read := func(ctx context.Context, id string) (nic *iaas.NIC, _ error) {
		nic, readErr = p.api.GetNIC(ctx, id)
		return nic, readErr
	}
	for i := 0; i < len(spec.NICIDs) && err == nil; i++ {
		_, _, err = p.nics.edit(ctx, spec.NICIDs[i], read, requireUnattached, addGroups(groups))
		err = asMissingReference(err, KindNIC, spec.NICIDs[i])
	}
	if errors.Is(readErr, ErrForbidden) {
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

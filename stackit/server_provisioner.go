package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

func (b *backend) serverSpec(spec ServerSpec) engine.Spec[*Server] {
	toCreate := spec
	return engine.Spec[*Server]{
		ID:       spec.ID,
		Name:     spec.Name,
		Identity: spec.Identity,
		Labels:   spec.Labels,
		Uses: slices.Concat(
			b.networks.Scope.ByID(spec.NetworkID),
			b.nics.Scope.ByID(spec.NICIDs...),
			b.volumes.Scope.ByID(spec.BootVolume.VolumeID),
			b.volumes.Scope.ByID(spec.VolumeIDs...),
			b.keyPairs.Scope.ByID(spec.KeyPairName),
			b.groupRefs(spec.SecurityGroups),
		),
		Prepare: func(ctx context.Context) error {
			secured, err := b.secureSuppliedNICs(ctx, spec)
			if secured {
				toCreate.SecurityGroups = nil
			}
			return err
		},
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*Server, error) {
			w, err := b.iaas.CreateServer(ctx, try, toCreate.payload(set))
			return converted(w, err, newServer)
		},
		Compare:  comparer(spec.compare),
		Complete: func(ctx context.Context, s *Server) (bool, error) { return b.completeNICs(ctx, s, spec, nil, false) },
	}
}

func (b *backend) provision(ctx context.Context, spec ServerSpec) (*Server, Change, error) {
	server, change, err := changeOf(b.serversWithNICs.Ensure(ctx, b.serverSpec(spec)))
	if err != nil {
		return nil, Unchanged, err
	}
	completed, wrote, err := b.waitAndComplete(ctx, server, spec, change == Created)
	failure, ok := errors.AsType[*transport.Error](err)
	if ok && errors.Is(err, ErrServerFailed) {
		err = transport.Failure(ErrServerFailed, failure.Message, iaas.Secrets(spec.UserData)...)
	}
	if err != nil {
		return nil, Unchanged, withResource(kind.Server, server.ID, err)
	}
	if wrote && change == Unchanged {
		change = Updated
	}
	return completed, change, nil
}

func (b *backend) waitAndComplete(ctx context.Context, server *Server, spec ServerSpec, isNew bool) (_ *Server, wrote bool, err error) {
	if err := server.failure(); err != nil {
		return nil, false, err
	}
	if !server.Satisfies(spec) {
		server, err = b.waitActive(ctx, server.ID)
		if err != nil {
			return nil, false, err
		}
		// Compare again, because a server shows its network only once it has a NIC.
		if err := mismatch(server, spec.compare); err != nil {
			return nil, false, err
		}
	}
	groupIDs, err := b.groupsForSuppliedNICs(ctx, spec)
	if err != nil {
		return nil, false, err
	}
	wrote, err = b.completeNICs(ctx, server, spec, groupIDs, isNew)
	if err == nil && !server.Satisfies(spec) {
		err = fmt.Errorf("%w: it is active, but does not show its NIC", ErrNotReady)
	}
	return server, wrote, err
}

// groupsForSuppliedNICs returns the IDs of the groups that the cloud may have ignored, because
// they were sent together with supplied NICs. Names count only if the role can list groups.
func (b *backend) groupsForSuppliedNICs(ctx context.Context, spec ServerSpec) ([]string, error) {
	if len(spec.NICIDs) == 0 {
		return nil, nil
	}
	ids, _, err := b.resolveGroups(ctx, spec.SecurityGroups)
	return ids, err
}

// completeNICs adds the spec's allowed addresses, and the given groups, to those
// of the server's NICs that the spec names. It updates s. isNew is whether the caller created s.
func (b *backend) completeNICs(ctx context.Context, s *Server, spec ServerSpec, groupIDs []string, isNew bool) (wrote bool, err error) {
	if s.Status == ServerStatusError {
		return false, nil
	}
	for i, nic := range s.NICs {
		isComplete := !spec.lacksAddresses(nic) && len(missing(nic.SecurityGroupIDs, groupIDs)) == 0
		if !spec.usesNIC(nic) || isComplete {
			continue
		}
		edit := nicEdit{read: b.nicReaderVia(s.ID, nic.NetworkID), addAddresses: spec.AllowedAddresses, addGroups: groupIDs}
		if isNew && len(spec.NICIDs) == 0 {
			edit.read = b.nicReaderOfNew(nic)
		}
		updated, edited, err := b.editNIC(ctx, nic.ID, edit)
		if errors.Is(err, ErrNotFound) {
			return false, fmt.Errorf("%w: NIC %s has just gone", ErrNotReady, nic.ID)
		}
		if err != nil {
			return false, err
		}
		s.NICs[i].AllowedAddresses = updated.AllowedAddresses
		s.NICs[i].SecurityGroupIDs = updated.SecurityGroupIDs
		wrote = wrote || edited
	}
	return wrote, nil
}

// secureSuppliedNICs puts the spec's security groups on the NICs that it supplies, because the
// API may ignore groups that come with them. It returns false if there are none, or if the role
// does not allow the reads that this needs: the groups must then go with the create.
func (b *backend) secureSuppliedNICs(ctx context.Context, spec ServerSpec) (secured bool, _ error) {
	if len(spec.NICIDs) == 0 || len(spec.SecurityGroups) == 0 {
		return false, nil
	}
	groupIDs, areAll, err := b.resolveGroups(ctx, spec.SecurityGroups)
	if !areAll || err != nil {
		return false, err
	}
	errHidden := errors.New("the role cannot read the NIC")
	readUnattached := func(ctx context.Context, id string) (*iaas.NIC, error) {
		nic, isAllowed, err := engine.IfAllowed(ctx, func(ctx context.Context) (*iaas.NIC, error) { return b.iaas.GetNIC(ctx, id) })
		switch {
		case !isAllowed:
			return nil, errHidden
		case err == nil && nic.Device != "":
			return nil, errAttached(kind.NIC, id, nic.Device)
		}
		return nic, err
	}
	for _, id := range spec.NICIDs {
		_, _, err := b.editNIC(ctx, id, nicEdit{read: readUnattached, addGroups: groupIDs})
		if errors.Is(err, errHidden) {
			return false, nil
		}
		if err != nil {
			return false, withResource(kind.NIC, id, err)
		}
	}
	return true, nil
}

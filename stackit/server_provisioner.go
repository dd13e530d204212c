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
		MustStay: !spec.makesBootVolume() && spec.BootVolume.DeleteWithServer != nil && *spec.BootVolume.DeleteWithServer,
		Uses: slices.Concat(
			b.networks.Scope.ByID(spec.NetworkID),
			b.nics.Scope.ByID(spec.NICIDs...),
			b.volumes.Scope.ByID(spec.BootVolume.VolumeID),
			b.volumes.Scope.ByID(spec.VolumeIDs...),
			b.keyPairs.Scope.ByID(spec.KeyPairName),
			b.groupRefs(spec.SecurityGroups),
		),
		Prepare: func(ctx context.Context) error {
			if err := b.checkGivenBootVolume(ctx, spec); err != nil {
				return err
			}
			secured, err := b.secureSuppliedNICs(ctx, spec)
			if secured {
				toCreate.SecurityGroups = nil
			}
			return err
		},
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*Server, error) {
			w, err := b.iaas.CreateServer(ctx, try, toCreate.payload(set))
			if err == nil && spec.makesBootVolume() {
				b.shared.bootDisks.Set(b.servers.Scope.Ref(w.ID), bootDiskOf(spec))
			}
			return converted(w, err, newServer)
		},
		Complete: func(ctx context.Context, s *Server) error {
			_, err := b.completeNICs(ctx, s, spec, nil, b.nicReaderOf)
			return err
		},
		Reconcile: func(ctx context.Context, s *Server) (bool, error) { return b.reconcileServer(ctx, s, spec) },
	}
}

// provision goes on with the twin if its server loses to one. It creates at most once, since twins
// can also go because their machine is being deleted.
func (b *backend) provision(ctx context.Context, spec ServerSpec) (server *Server, change Change, err error) {
	ctx, cancel := b.engine.Block(ctx)
	defer cancel()
	toEnsure := b.serverSpec(spec)
	toEnsure.WillWait = true
	err = b.engine.UntilSettled(ctx, func() (err error) {
		server, change, err = b.ensureAndWait(ctx, spec, toEnsure)
		toEnsure.Prepare = func(context.Context) error {
			return fmt.Errorf("%w: it was created twice, and both have gone, so ensure it again", ErrNotReady)
		}
		return err
	})
	return server, change, err
}

func (b *backend) ensureAndWait(ctx context.Context, spec ServerSpec, toEnsure engine.Spec[*Server]) (*Server, Change, error) {
	// Each step rides out a rate limit by itself. To begin again would download the user data once more.
	complete := toEnsure.Complete
	toEnsure.Complete = func(ctx context.Context, s *Server) error {
		return b.engine.RideOut(ctx, func() error { return complete(ctx, s) })
	}
	toEnsure.Reconcile = func(ctx context.Context, s *Server) (bool, error) {
		return b.rideOutWrites(ctx, func() (bool, error) { return b.reconcileServer(ctx, s, spec) })
	}
	var result engine.Ensured[*Server]
	err := b.engine.RideOut(ctx, func() (err error) {
		result, err = b.serversWithNICs.Ensure(ctx, toEnsure)
		return err
	})
	if err != nil {
		return changeOf(result, err)
	}
	id := result.Resource.ID
	completed, wrote, err := b.waitAndComplete(ctx, result, spec)
	failure, isReply := errors.AsType[*transport.Error](err)
	if isReply && errors.Is(err, ErrServerFailed) {
		err = transport.Failure(ErrServerFailed, failure.Message, iaas.Secrets(spec.UserData)...)
	}
	result.Resource = completed
	result.Updated = result.Updated || wrote
	return changeOf(result, withResource(kind.Server, id, err))
}

func (b *backend) waitAndComplete(ctx context.Context, ensured engine.Ensured[*Server], spec ServerSpec) (_ *Server, wrote bool, err error) {
	server := ensured.Resource
	isNew := ensured.IsFromSpec
	if err := server.failure(); err != nil {
		return nil, false, err
	}
	// Such a server lacks only its allowed addresses. Any other may hide a difference while it boots.
	isAsSpecified := isNew && len(spec.NICIDs) == 0
	isComplete := server.Ready() && spec.hasItsNICs(server)
	if isComplete && !ensured.MustWait && (isAsSpecified || !isNew) {
		return server, false, nil
	}
	server, err = b.waitActive(ctx, server.ID, !isAsSpecified)
	if err != nil {
		return nil, false, err
	}
	wrote, err = b.rideOutWrites(ctx, func() (bool, error) {
		if isAsSpecified {
			return b.completeNICs(ctx, server, spec, nil, b.nicReaderOfNew)
		}
		return b.reconcileServer(ctx, server, spec)
	})
	if err == nil && !spec.hasItsNICs(server) {
		err = fmt.Errorf("%w: it is active, but does not show its NIC", ErrNotReady)
	}
	return server, wrote, err
}

// rideOutWrites is [engine.Engine.RideOut] for a step that reports whether it wrote.
func (b *backend) rideOutWrites(ctx context.Context, step func() (bool, error)) (wrote bool, err error) {
	err = b.engine.RideOut(ctx, func() error {
		wroteNow, err := step()
		wrote = wrote || wroteNow
		return err
	})
	return wrote, err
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

package stackit

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// readBootVolume reads a boot volume that should have gone with its server. The cloud sometimes leaves
// one behind, without a name or labels by which to find it later. It returns false if the volume is
// gone, if a server that exists has it, or if the role cannot tell.
func (b *backend) readBootVolume(ctx context.Context, id string) (_ *Volume, isLeft bool, _ error) {
	volume, isAllowed, err := engine.IfReallyAllowed(ctx, &b.mayReadVolumes, func(ctx context.Context) (*Volume, error) {
		return b.volumes.Reread(ctx, ledger.Summary{ID: id})
	})
	if err != nil || !isAllowed {
		return nil, false, b.volumes.IgnoreNotFound(err)
	}
	if volume.ServerID == "" {
		return volume, true, nil
	}
	// If its server is gone, the cloud will soon detach it.
	isLeft, err = b.isServerGone(ctx, volume.ServerID)
	return volume, isLeft, err
}

// isServerGone is false if the role cannot tell.
func (b *backend) isServerGone(ctx context.Context, id string) (bool, error) {
	_, _, err := engine.IfReallyAllowed(ctx, new(engine.Permission), func(ctx context.Context) (*Server, error) {
		return b.servers.Get(ctx, id)
	})
	return errors.Is(err, ErrServerNotFound), b.servers.IgnoreNotFound(err)
}

// removeBootVolume returns a pass that deletes the boot volume of a server that is gone, if the role
// allows. It calls forget once there is nothing more to try. So a volume that the API will not delete,
// such as one with a snapshot, is reported only once.
func (b *backend) removeBootVolume(id string, options engine.DeleteOptions[*Volume], forget func()) engine.Pass {
	return func(ctx context.Context) (engine.Progress, error) {
		volume, isLeft, err := b.readBootVolume(ctx, id)
		if err != nil {
			return engine.Progress{}, withResource(kind.Volume, id, err)
		}
		if !isLeft {
			forget()
			return engine.Progress{}, nil
		}
		d := b.volumes.NewDeletion(volume, options)
		progress, isAllowed, err := engine.IfReallyAllowed(ctx, new(engine.Permission), d.Pass)
		if isRefusedDelete(err) {
			err = d.AwaitRelease(ctx, err)
		}
		hasGivenUp := isRefusedDelete(err) || sentinel.IsAny(err, ErrInUse, ErrFailed)
		if !isAllowed || hasGivenUp && volume.ServerID == "" {
			forget()
		}
		return progress, withResource(kind.Volume, id, err)
	}
}

// isRefusedDelete reports whether the API has refused a delete for another reason than ErrInUse.
func isRefusedDelete(err error) bool {
	var reply *transport.Error
	return errors.As(err, &reply) && sentinel.IsAny(reply, ErrConflict, ErrInvalid) && !errors.Is(reply, ErrInUse)
}

package stackit

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/status"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// AttachVolume attaches a volume to a server, unless it is already attached there. The volume
// outlives the server. It does not wait: the attachment is complete once a repeat returns [Unchanged].
//
// A volume that is attached elsewhere is [ErrInUse], one that is busy is [ErrNotReady], and a server
// that can take no more is [ErrQuotaExceeded]. It can also return [ErrFailed], [ErrServerNotFound] and
// [ErrVolumeNotFound].
func (c *Client) AttachVolume(ctx context.Context, serverID, volumeID string) (Change, error) {
	return attachOperation(ctx, c.observers, "AttachVolume", kind.Volume, "volumeID", serverID, volumeID, c.attachVolume)
}

// DetachVolume detaches a volume from a server. It succeeds, and writes nothing, if the volume is not
// attached to that server or if either does not exist. It does not wait: the volume is free once a
// repeat returns [Unchanged]. A boot volume is [ErrInUse], and a volume that is busy is [ErrNotReady].
// So is one that is reserved for or being attached to any server, because the cloud does not say which.
func (c *Client) DetachVolume(ctx context.Context, serverID, volumeID string) (Change, error) {
	return attachOperation(ctx, c.observers, "DetachVolume", kind.Volume, "volumeID", serverID, volumeID, c.detachVolume)
}

// GrowVolume makes a volume at least sizeGB large, whether it is attached or not. It never shrinks one.
// It does not wait: the volume has grown once a repeat returns [Unchanged]. A volume that is busy is
// [ErrNotReady]. It can also return [ErrFailed], [ErrVolumeNotFound] and [ErrQuotaExceeded].
func (c *Client) GrowVolume(ctx context.Context, id string, sizeGB int) (_ Change, err error) {
	ctx, end := c.observers.begin(ctx, "GrowVolume", describe(kind.Volume, id), ErrVolumeNotFound)
	defer end(&err)
	var in check.Input
	id = in.ID("id", id)
	if sizeGB <= 0 {
		in.Fail("sizeGB", "must be positive")
	}
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	return updatedIf(c.growVolume(ctx, id, sizeGB))
}

// requireReady returns an error unless the volume can be changed now.
func (v *Volume) requireReady() error {
	if err := v.failure(); err != nil {
		return err
	}
	if v.Ready() {
		return nil
	}
	return v.errBusy()
}

func (v *Volume) errBusy() error { return fmt.Errorf("%w: it is %s", ErrNotReady, v.Status) }

func (b *backend) growVolume(ctx context.Context, id string, sizeGB int) (wrote bool, err error) {
	err = b.volumes.Modify(ctx, id, nil, func(ctx context.Context, try *transport.Try) error {
		volume, err := b.volumes.Get(ctx, id)
		if err != nil {
			return err
		}
		if err := volume.requireReady(); err != nil {
			return err
		}
		if volume.SizeGB >= sizeGB {
			return nil
		}
		b.shared.bootDisks.Delete(b.servers.Scope.Ref(volume.ServerID))
		err = b.iaas.ResizeVolume(ctx, try, id, sizeGB)
		wrote = wrote || err == nil || transport.MayHaveApplied(err)
		return err
	})
	return wrote, err
}

func (b *backend) attachVolume(ctx context.Context, serverID, id string) (bool, error) {
	isNeeded := func(ctx context.Context) (bool, error) {
		volume, err := b.volumes.Get(ctx, id)
		if err != nil {
			return false, err
		}
		if volume.ServerID != "" && volume.ServerID != serverID {
			return false, errAttached(kind.Volume, id, volume.ServerID)
		}
		if volume.mayHaveUnnamedServer() {
			return false, volume.errBusy()
		}
		return volume.ServerID == "", volume.requireReady()
	}
	return applyTo(ctx, b, b.volumes, attachment{serverID: serverID, id: id, isNeeded: isNeeded, write: b.iaas.AttachVolume})
}

func (b *backend) detachVolume(ctx context.Context, serverID, id string) (bool, error) {
	isNeeded := func(ctx context.Context) (bool, error) {
		volume, err := b.volumes.Get(ctx, id)
		switch {
		case err != nil:
			return false, err
		case volume.ServerID != serverID && !volume.mayHaveUnnamedServer():
			return false, nil
		}
		// A volume can still name a server that is gone.
		server, err := b.servers.Get(ctx, serverID)
		switch {
		case err != nil:
			return false, err
		case server.BootVolumeID == id:
			return false, fmt.Errorf("%w: server %s boots from it", ErrInUse, server.summary())
		case volume.meaning() == status.Failed:
			return true, nil // A failed volume must not hold on to its server.
		case server.keepsReserved(volume):
			return true, nil
		case volume.mayHaveUnnamedServer():
			return false, volume.errBusy()
		}
		return true, volume.requireReady()
	}
	return applyTo(ctx, b, b.volumes, attachment{serverID: serverID, id: id, isDetach: true, isNeeded: isNeeded, write: b.iaas.DetachVolume})
}

// keepsReserved reports whether the volume is reserved because the server is deallocated. It would
// stay so until the server is started.
func (s *Server) keepsReserved(v *Volume) bool {
	return status.OfVolume(v.Status).IsReserved && s.meaning() == status.Stopped && slices.Contains(s.VolumeIDs, v.ID)
}

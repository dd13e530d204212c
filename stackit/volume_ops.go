package stackit

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// AttachVolume attaches a volume to a server, unless it is already attached there. The volume
// outlives the server. It does not wait: the attachment is complete once a repeat returns [Unchanged].
//
// A volume that is attached elsewhere is [ErrInUse], one that is busy is [ErrNotReady], and a server
// that can take no more is [ErrQuotaExceeded]. It can also return [ErrFailed], [ErrServerNotFound] and
// [ErrVolumeNotFound].
func (c *Client) AttachVolume(ctx context.Context, serverID, volumeID string) (Change, error) {
	return attachOperation(ctx, c.observers, "AttachVolume", KindVolume, "volumeID", serverID, volumeID, c.attacher.attachVolume)
}

// DetachVolume detaches a volume from a server. It succeeds, and writes nothing, if the volume is not
// attached to that server or if either does not exist. It does not wait: the volume is free once a
// repeat returns [Unchanged]. A boot volume is [ErrInUse], and a volume that is busy is [ErrNotReady].
// So is one that is being attached to any server, because the cloud does not yet say to which.
func (c *Client) DetachVolume(ctx context.Context, serverID, volumeID string) (Change, error) {
	return attachOperation(ctx, c.observers, "DetachVolume", KindVolume, "volumeID", serverID, volumeID, c.attacher.detachVolume)
}

// GrowVolume makes a volume at least sizeGB large, whether it is attached or not. It never shrinks one.
// It does not wait: the volume has grown once a repeat returns [Unchanged]. A volume that is busy is
// [ErrNotReady]. It can also return [ErrFailed], [ErrVolumeNotFound] and [ErrQuotaExceeded].
func (c *Client) GrowVolume(ctx context.Context, id string, sizeGB int) (_ Change, err error) {
	ctx, end := c.observers.begin(ctx, "GrowVolume", KindVolume.describe(id))
	defer end(&err)
	var in check.Input
	if id = in.ID("id", id); sizeGB <= 0 {
		in.Fail("sizeGB", "must be positive")
	}
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	return updatedIf(c.attacher.volumes.grow(ctx, id, sizeGB))
}

// requireReady returns an error unless the volume can be changed now.
func (v *Volume) requireReady() error {
	if err := v.failure(); err != nil || v.Ready() {
		return err
	}
	return fmt.Errorf("%w: it is %s", ErrNotReady, v.Status)
}

func (s volumeStore) grow(ctx context.Context, id string, sizeGB int) (wrote bool, err error) {
	err = readModifyWrite(ctx, s.api, s.book, id, func(try *transport.Try) error {
		volume, err := s.get(ctx, id)
		if err != nil {
			return err
		}
		if err := volume.requireReady(); err != nil || volume.SizeGB >= sizeGB {
			return err
		}
		err = s.api.ResizeVolume(ctx, try, id, sizeGB)
		wrote = wrote || err == nil || transport.MayHaveApplied(err)
		return err
	})
	return wrote, err
}

func (a attacher) attachVolume(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.volumes.book, lock: id, notFound: ErrVolumeNotFound, write: a.api.AttachVolume,
		isNeeded: func() (bool, error) {
			volume, err := a.volumes.get(ctx, id)
			if err != nil {
				return false, err
			}
			if volume.ServerID != "" && volume.ServerID != serverID {
				return false, errAttached(KindVolume, id, volume.ServerID)
			}
			return volume.ServerID == "", volume.requireReady()
		},
	})
}

// volumeAttaching is the status of a volume that does not name its server yet.
const volumeAttaching = "ATTACHING"

func (a attacher) detachVolume(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.volumes.book, lock: id, write: a.api.DetachVolume,
		isNeeded: func() (bool, error) {
			volume, err := a.volumes.get(ctx, id)
			switch {
			case err != nil:
				return false, err
			case volume.Status == volumeAttaching:
				return false, volume.requireReady()
			case volume.ServerID != serverID:
				return false, nil
			}
			// A volume can still name a server that is gone.
			server, err := a.servers.getWithoutNICs(ctx, serverID)
			switch {
			case err != nil:
				return false, err
			case server.BootVolumeID == id:
				return false, fmt.Errorf("%w: server %s boots from it", ErrInUse, server.summary())
			case errors.Is(volume.failure(), ErrFailed):
				return true, nil // A failed volume must not hold on to its server.
			}
			return true, volume.requireReady()
		},
	})
}

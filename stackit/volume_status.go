package stackit

import (
	"context"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/status"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Ready reports whether the volume can be attached, or is.
func (v *Volume) Ready() bool { return v.meaning() == status.Ready }

func (v *Volume) meaning() status.Meaning { return status.OfVolume(v.Status).Meaning }

// mayHaveUnnamedServer reports whether a server may have the volume although it names none. No
// server uses one that is being created or deleted, and one that has failed must stay deletable.
func (v *Volume) mayHaveUnnamedServer() bool {
	switch v.meaning() {
	case status.Creating, status.Failed, status.Deleting:
		return false
	default:
		return v.ServerID == "" && !status.OfVolume(v.Status).IsFree
	}
}

// Err returns [ErrFailed] if the volume is in one of the error states, and
// otherwise nil.
func (v *Volume) Err() error { return newError("", describe(kind.Volume, v.ID), v.failure()) }

func (v *Volume) failure() error {
	if v.meaning() != status.Failed {
		return nil
	}
	return transport.Failure(ErrFailed, v.Status)
}

func (v *Volume) summary() ledger.Summary {
	return ledger.Summary{
		ID: v.ID, Name: v.Name, Holder: v.ServerID, Labels: v.Labels, CreatedAt: v.CreatedAt, Status: v.Status,
		Creating: v.meaning() == status.Creating, Deleting: v.meaning() == status.Deleting,
		// One that is reserved for a deallocated server stays so.
		Changing: v.meaning() == status.Changing && !status.OfVolume(v.Status).IsReserved,
	}
}

// deleteVolume reads first, so that no server's data depends on the API refusing the delete.
func (b *backend) deleteVolume(ctx context.Context, try *transport.Try, id string, read func() (*Volume, error)) error {
	volume, err := read()
	switch {
	case err != nil || volume.meaning() == status.Deleting:
		return err
	case volume.ServerID != "":
		return errAttached(kind.Volume, id, volume.ServerID)
	case volume.mayHaveUnnamedServer():
		return fmt.Errorf("%w: it is %s, so a server may have it", ErrInUse, volume.Status)
	}
	return b.iaas.DeleteVolume(ctx, try, id)
}

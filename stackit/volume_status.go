package stackit

import (
	"context"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Ready reports whether the volume can be attached, or is.
func (v *Volume) Ready() bool { return v.Status == "AVAILABLE" || v.Status == "ATTACHED" }

// Err returns [ErrFailed] if the volume is in one of the error states, and
// otherwise nil.
func (v *Volume) Err() error { return newError("", describe(kind.Volume, v.ID), v.failure()) }

func (v *Volume) failure() error {
	if !strings.HasPrefix(v.Status, "ERROR") {
		return nil
	}
	return transport.Failure(ErrFailed, v.Status)
}

func (v *Volume) summary() ledger.Summary {
	return ledger.Summary{
		ID: v.ID, Name: v.Name, Holder: v.ServerID, Labels: v.Labels, CreatedAt: v.CreatedAt, Status: v.Status,
		Creating: v.Status == "CREATING", Deleting: v.Status == "DELETING",
	}
}

// deleteVolume reads first, so that no server's data depends on the API refusing the delete.
func (b *backend) deleteVolume(ctx context.Context, try *transport.Try, id string, read func() (*Volume, error)) error {
	volume, err := read()
	switch {
	case err != nil || volume.summary().Deleting:
		return err
	case volume.ServerID != "":
		return errAttached(kind.Volume, id, volume.ServerID)
	}
	return b.iaas.DeleteVolume(ctx, try, id)
}

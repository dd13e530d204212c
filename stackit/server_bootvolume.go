package stackit

import (
	"context"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// removeBootVolume returns a pass that deletes a boot volume which should have gone with its server. The
// cloud sometimes leaves one behind, without a name or labels by which to find it later. The pass does
// only what the role allows.
func (b *backend) removeBootVolume(id string, began time.Time) engine.Pass {
	return func(ctx context.Context) (engine.Progress, error) {
		progress, _, err := engine.IfAllowed(ctx, func(ctx context.Context) (engine.Progress, error) {
			volume, err := b.volumes.Reread(ctx, ledger.Summary{ID: id})
			if err != nil {
				return engine.Progress{}, b.volumes.IgnoreNotFound(err)
			}
			if volume.ServerID != "" {
				// Leave the volume if its server exists. If the server is gone, the cloud will soon detach it.
				_, err := b.servers.Get(ctx, volume.ServerID)
				if !errors.Is(err, ErrServerNotFound) {
					return engine.Progress{}, err
				}
			}
			return b.volumes.NewDeletion(volume, engine.DeleteOptions[*Volume]{Began: began}).Pass(ctx)
		})
		return progress, withResource(kind.Volume, id, err)
	}
}

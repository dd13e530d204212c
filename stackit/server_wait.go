package stackit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/status"
)

// waitActive returns a server once it is ready, with its NICs. It returns ErrNotReady for one
// that stays stopped, since nothing here would start it.
func (b *backend) waitActive(ctx context.Context, id string) (*Server, error) {
	var stoppedSince time.Time
	return b.waitReadyServer(ctx, id, func(server *Server) error {
		if server.meaning() != status.Stopped {
			stoppedSince = time.Time{}
			return server.failure()
		}
		// Reads may not show yet that somebody has just started it.
		stoppedSince = cmp.Or(stoppedSince, time.Now())
		if time.Since(stoppedSince) < b.engine.Timing.ReadLag {
			return nil
		}
		return fmt.Errorf("%w: it is stopped, with the status %s, and somebody must start it", ErrNotReady, server.Status)
	})
}

// waitActiveEvenIfStopped is waitActive for a caller who expects the server to be started.
func (b *backend) waitActiveEvenIfStopped(ctx context.Context, id string) (*Server, error) {
	return b.waitReadyServer(ctx, id, (*Server).failure)
}

// waitReadyServer passes each read of a server that is not ready to reasonToGiveUp.
func (b *backend) waitReadyServer(ctx context.Context, id string, reasonToGiveUp func(*Server) error) (*Server, error) {
	var activeSince time.Time
	return b.servers.Wait(ctx, id, func(ctx context.Context, server *Server) (bool, error) {
		if !server.Ready() {
			return false, reasonToGiveUp(server)
		}
		nics, err := b.listNICs(ctx, NICFilter{ServerID: id})
		if err != nil {
			return false, err
		}
		server.NICs = nil
		for _, nic := range nics {
			server.NICs = append(server.NICs, nic.asServerShowsIt())
		}
		// The NICs of a new server may lag behind its status.
		activeSince = cmp.Or(activeSince, time.Now())
		_, isNew := b.servers.Scope.Recent(id)
		return len(nics) > 0 || !isNew || time.Since(activeSince) > b.engine.Timing.ReadLag, nil
	})
}

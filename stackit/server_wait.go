package stackit

import (
	"cmp"
	"context"
	"time"
)

// waitActive returns a server once it is active, with its NICs.
func (b *backend) waitActive(ctx context.Context, id string) (*Server, error) {
	var activeSince time.Time
	return b.servers.Wait(ctx, id, func(ctx context.Context, server *Server) (bool, error) {
		if !server.Ready() {
			return false, server.failure()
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

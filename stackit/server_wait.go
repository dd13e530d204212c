package stackit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/status"
)

// waitActive returns a server once it is ready, with its NICs. It returns ErrNotReady for one
// that stays stopped, since the call would not start it.
func (b *backend) waitActive(ctx context.Context, id string, needsDetails bool) (*Server, error) {
	var stoppedSince time.Time
	return b.waitReadyServer(ctx, id, needsDetails, func(server *Server) error {
		if server.meaning() != status.Stopped {
			stoppedSince = time.Time{}
			return server.failure()
		}
		// Reads may not show yet that somebody has just started it.
		stoppedSince = cmp.Or(stoppedSince, time.Now())
		if time.Since(stoppedSince) < b.engine.Timing.ReadLag {
			return nil
		}
		return fmt.Errorf("%w: it is stopped, with the status %s, and needs StartServer", ErrNotReady, server.Status)
	})
}

// waitActiveEvenIfStopped is waitActive for a caller who expects the server to be started.
func (b *backend) waitActiveEvenIfStopped(ctx context.Context, id string) (*Server, error) {
	return b.waitReadyServer(ctx, id, false, (*Server).failure)
}

// waitReadyServer passes each read of a server that is not ready to reasonToGiveUp.
func (b *backend) waitReadyServer(ctx context.Context, id string, needsDetails bool, reasonToGiveUp func(*Server) error) (*Server, error) {
	var activeSince time.Time
	suppliedNICs, isOurCreate := b.servers.Scope.Uses(id, b.nics.Scope)
	hasNewNIC := isOurCreate && len(suppliedNICs) == 0
	recent, _ := b.servers.Scope.Recent(id)
	// The NIC of a server that was made just now has no public IP when the wait begins.
	isJustMade := recent.Creating && time.Since(recent.EndedAt) < b.engine.Timing.PollInterval
	return b.servers.Wait(ctx, id, func(ctx context.Context, server *Server) (isDone bool, err error) {
		if !server.Ready() {
			return false, reasonToGiveUp(server)
		}
		hasNoPublicIP := hasNewNIC && isJustMade && !b.servers.Scope.WasWritten(id)
		if hasNoPublicIP && !needsDetails {
			err = b.addNICs(ctx, server)
		} else {
			err = b.addDetails(ctx, server)
		}
		if err != nil || !server.Ready() {
			return false, err
		}
		// The NICs of a new server may lag behind its status.
		activeSince = cmp.Or(activeSince, time.Now())
		_, isNew := b.servers.Scope.Recent(id)
		return len(server.NICs) > 0 || !isNew || time.Since(activeSince) > b.engine.Timing.ReadLag, nil
	})
}

// addNICs reads a server's NICs without its user data, and so without their public IPs.
func (b *backend) addNICs(ctx context.Context, server *Server) error {
	nics, err := b.listNICs(ctx, NICFilter{ServerID: server.ID})
	server.NICs = nil
	for _, nic := range nics {
		server.NICs = append(server.NICs, nic.asServerShowsIt())
	}
	return err
}

func (b *backend) addDetails(ctx context.Context, server *Server) error {
	detailed, err := b.serversWithNICs.Get(ctx, server.ID)
	if err == nil {
		*server = *detailed
	}
	return err
}

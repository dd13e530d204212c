package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/status"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// StartServer starts a stopped or deallocated server, and does not wait: [Client.WaitServerActive] does.
// If the server is running, or is being created, started or rebooted, it costs one read.
//
// It can return [ErrServerNotFound], [Server.Err] for a server that has failed or crashed, and
// [ErrNotReady] while the cloud is stopping, changing or deleting the server, or this Client's stop may
// still be carried out. [ErrConflict] is the API's refusal, as for a server that is paused or being rescued.
func (c *Client) StartServer(ctx context.Context, id string) (Change, error) {
	return c.powerOperation(ctx, "StartServer", id, powerOn)
}

// StopServer shuts a server down, even one that has crashed, and does not wait: [Client.WaitServerStopped]
// does. The server keeps its host, and is charged in full. If it is stopped or deallocated, or on its way
// there, it costs one read.
//
// It can return [ErrServerNotFound], [Server.Err] for a server with the status ERROR, and [ErrNotReady]
// while the cloud is creating, starting, changing or deleting the server, or this Client's start may still be
// carried out. [ErrConflict] is the API's refusal.
func (c *Client) StopServer(ctx context.Context, id string) (Change, error) {
	return c.powerOperation(ctx, "StopServer", id, powerOff)
}

// WaitServerStopped blocks until the server is INACTIVE or DEALLOCATED. It stops nothing. It returns
// [Server.Err] as soon as the status is ERROR, and [ErrServerNotFound] as soon as the server is gone.
// Concurrent waits share their requests.
func (c *Client) WaitServerStopped(ctx context.Context, id string) error {
	wait := func(ctx context.Context, id string) (*Server, error) {
		return c.servers.Wait(ctx, id, func(_ context.Context, server *Server) (bool, error) {
			if server.Status == ServerStatusError {
				return false, server.failure()
			}
			return slices.Contains(status.SwitchedOff, string(server.Status)), nil
		})
	}
	_, err := getOperation(ctx, c.observers, "WaitServerStopped", uuidOf(kind.Server, id), wait)
	return err
}

func (c *Client) powerOperation(ctx context.Context, name, id string, goal powerGoal) (Change, error) {
	setPower := func(ctx context.Context, id string) (bool, error) { return c.setPower(ctx, id, goal) }
	return updatedIf(getOperation(ctx, c.observers, name, uuidOf(kind.Server, id), setPower))
}

// A powerGoal is what a start or a stop is to bring about. Its value is that verb.
type powerGoal string

const (
	powerOn  powerGoal = "start"
	powerOff powerGoal = "stop"
)

// isMetBy reports whether the server has reached the goal, or will by itself.
func (g powerGoal) isMetBy(server *Server) bool {
	current := string(server.Status)
	if g == powerOn {
		return server.Ready() || slices.Contains(status.SwitchingOn, current)
	}
	return slices.Contains(status.SwitchedOff, current) || slices.Contains(status.SwitchingOff, current)
}

// requireReachable returns an error unless it is worth asking the API to bring the server to the goal.
func (g powerGoal) requireReachable(server *Server) error {
	switch {
	case server.meaning() == status.Stopped:
		return nil
	case g == powerOff && server.Status == ServerStatusActive:
		return nil
	case server.meaning() == status.Failed:
		return server.failure()
	}
	return fmt.Errorf("%w: it is %s", ErrNotReady, server.Status)
}

// A powerRequest is a start or a stop that this process has sent, and that may yet take effect.
type powerRequest struct {
	goal powerGoal
	// showsBy is when reads will show it, if it is carried out at all.
	showsBy time.Time
	// wasLost is whether its outcome is unknown.
	wasLost bool
	// wasRepeated is whether it was lost and sent again, so that an effect may be that of the repeat.
	wasRepeated bool
}

// isOver reports whether the request can no longer change a server that was just read.
func (r powerRequest) isOver(server *Server) bool {
	return !time.Now().Before(r.showsBy) || !r.wasRepeated && r.goal.isMetBy(server)
}

func (b *backend) setPower(ctx context.Context, id string, goal powerGoal) (wrote bool, err error) {
	err = b.servers.Modify(ctx, id, nil, func(ctx context.Context, try *transport.Try) error {
		server, err := b.readForPower(ctx, id, goal)
		if err != nil || goal.isMetBy(server) {
			return err
		}
		if err := goal.requireReachable(server); err != nil {
			return err
		}
		sendErr := b.sendPower(ctx, try, server, goal)
		wrote = wrote || sendErr == nil || transport.MayHaveApplied(sendErr)
		if !sentinel.IsAny(sendErr, ErrConflict, ErrServerNotFound) {
			return sendErr
		}

		// Another process may have been first, and a 404 need not mean that the server has gone.
		server, err = b.readForPower(ctx, id, goal)
		if err != nil || goal.isMetBy(server) {
			return err
		}
		if errors.Is(sendErr, ErrServerNotFound) {
			return transport.Reclassify(sendErr, ErrNotReady)
		}
		return cmp.Or(goal.requireReachable(server), sendErr)
	})
	return wrote, err
}

// readForPower returns ErrNotReady while this process's request for the opposite may yet take effect,
// which would undo the goal.
func (b *backend) readForPower(ctx context.Context, id string, goal powerGoal) (*Server, error) {
	server, err := b.servers.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	ref := b.servers.Scope.Ref(id)
	last, _ := b.shared.powerRequests.Get(ref)
	if last.isOver(server) {
		b.shared.powerRequests.Delete(ref)
	} else if last.goal != goal {
		return nil, fmt.Errorf("%w: an earlier %s may still be carried out", ErrNotReady, last.goal)
	}
	return server, nil
}

// sendPower sends one start or stop. Unless that is refused, it is remembered and the watches are told.
func (b *backend) sendPower(ctx context.Context, try *transport.Try, server *Server, goal powerGoal) error {
	send := b.iaas.StartServer
	if goal == powerOff {
		send = b.iaas.StopServer
	}
	err := send(ctx, try, server.ID)
	if err != nil && !transport.MayHaveApplied(err) {
		return err
	}
	ref := b.servers.Scope.Ref(server.ID)
	request, _ := b.shared.powerRequests.Get(ref)
	request.goal = goal
	request.wasRepeated = request.wasLost
	if err != nil {
		// Like a create without a response, it may wait in a queue.
		request.wasLost = true
		request.showsBy = time.Now().Add(b.engine.Timing.CreateMemory)
	} else if !request.wasLost {
		request.showsBy = time.Now().Add(b.engine.Timing.ReadLag)
	}
	b.shared.powerRequests.Set(ref, request)
	b.servers.RecordUpdate(server.summary())
	return err
}

package stackit

import (
	"cmp"
	"context"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/status"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A ServerStatus is a server's state as the API reports it. The API has more states than
// the constants here, and may add others.
type ServerStatus string

// The statuses that a controller acts on.
const (
	ServerStatusCreating ServerStatus = "CREATING"
	ServerStatusActive   ServerStatus = "ACTIVE"
	ServerStatusInactive ServerStatus = "INACTIVE"
	ServerStatusError    ServerStatus = "ERROR"
	ServerStatusDeleting ServerStatus = "DELETING"
)

// Ready reports whether the server is running: it is active and has neither crashed nor been
// powered off, or it runs on while the cloud migrates it, backs it up or takes a snapshot.
func (s *Server) Ready() bool { return s.meaning() == status.Ready }

func (s *Server) meaning() status.Meaning { return status.OfServer(string(s.Status), s.PowerStatus) }

// mayBeBooting reports whether the server may still take NICs and volumes that it does not show.
func (s *Server) mayBeBooting() bool {
	meaning := status.Servers[string(s.Status)]
	return meaning == status.Creating || meaning == status.Unknown
}

// hasBooted reports whether the server can be trusted to show its NICs. One that has crashed can.
func (s *Server) hasBooted() bool {
	return !s.mayBeBooting() && status.Servers[string(s.Status)] != status.Failed
}

// Err returns nil unless the server has failed, or is active and has crashed. Then it returns
// [ErrServerFailed] with the cloud's message, which also matches [ErrNoCapacity]
// or [ErrQuotaExceeded] where the message says so.
func (s *Server) Err() error { return newError("", describe(kind.Server, s.ID), s.failure()) }

func (s *Server) failure() error {
	if s.meaning() != status.Failed {
		return nil
	}
	message := s.ErrorMessage
	if s.hasBooted() {
		// Its status shows no failure, so it has crashed.
		message = cmp.Or(message, "its power status is "+s.PowerStatus)
	}
	return transport.Failure(ErrServerFailed, message)
}

func (s *Server) summary() ledger.Summary {
	return ledger.Summary{
		ID: s.ID, Name: s.Name, Labels: s.Labels, CreatedAt: s.CreatedAt, Status: string(s.Status),
		Creating: s.meaning() == status.Creating, Changing: s.meaning() == status.Changing, Deleting: s.meaning() == status.Deleting,
	}
}

// WaitServerActive blocks until [Server.Ready], and returns the server with its NICs. It
// returns [Server.Err] as soon as the server fails, and [ErrServerNotFound] as soon as it
// is gone. It keeps waiting in any other status, even that of a stopped server.
// Concurrent waits share their requests. If a new server loses to a twin, the result is [ErrNotReady]:
// ensure it again.
func (c *Client) WaitServerActive(ctx context.Context, id string) (*Server, error) {
	return getOperation(ctx, c.observers, "WaitServerActive", uuidOf(kind.Server, id), c.waitActiveEvenIfStopped)
}

package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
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

// Ready reports whether the server is active.
func (s *Server) Ready() bool { return s.Status == ServerStatusActive }

// hasBooted reports whether the server can be trusted to show its NICs.
func (s *Server) hasBooted() bool {
	return s.Status != ServerStatusCreating && s.Status != ServerStatusError
}

// Err returns nil unless the server has failed. Then it returns
// [ErrServerFailed] with the cloud's message, which also matches [ErrNoCapacity]
// or [ErrQuotaExceeded] where the message says so.
func (s *Server) Err() error { return newError("", describe(kind.Server, s.ID), s.failure()) }

func (s *Server) failure() error {
	if s.Status != ServerStatusError {
		return nil
	}
	return transport.Failure(ErrServerFailed, s.ErrorMessage)
}

func (s *Server) summary() ledger.Summary {
	return ledger.Summary{
		ID: s.ID, Name: s.Name, Labels: s.Labels, CreatedAt: s.CreatedAt, Status: string(s.Status),
		Creating: s.Status == ServerStatusCreating, Deleting: s.Status == ServerStatusDeleting,
	}
}

// WaitServerActive blocks until the server is active, and returns it with its NICs. It
// returns [Server.Err] as soon as the server fails, and [ErrServerNotFound] as soon as it
// is gone. It keeps waiting in any other status, even that of a stopped server.
// Concurrent waits share their requests.
func (c *Client) WaitServerActive(ctx context.Context, id string) (*Server, error) {
	return getOperation(ctx, c.observers, "WaitServerActive", uuidOf(kind.Server, id), c.waitActive)
}

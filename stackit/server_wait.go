package stackit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// listLagAllowance is how long a server that is still being created may be missing from a
// shared list before its wait reads it by ID. Otherwise a lagging list would cost every
// wait a request in every round.
const listLagAllowance = 30 * time.Second

func (p *serverPoller) waitActive(ctx context.Context, id string) (*Server, error) {
	created, createdAt, _ := p.book.Recent(id)
	target := polled{id: id, labels: created.Labels, needsNICs: true}
	var mustBeListedAt time.Time
	if created.Creating && !created.Deleting {
		mustBeListedAt = createdAt.Add(p.waiter.speed.Real(listLagAllowance))
	}
	mayMiss := notFoundBudget(p.book, id)

	var server *Server
	var status ServerStatus
	err := p.waiter.wait(ctx, func(ctx context.Context, delay time.Duration) (_ bool, err error) {
		server, err = p.poll(ctx, &target, delay)
		if errors.Is(err, errNotListed) {
			if time.Now().Before(mustBeListedAt) {
				return false, nil
			}
			server, err = p.pollByID(ctx, &target)
		}
		if err == nil && server.Ready() && len(server.NICs) == 0 {
			err = p.fetchNICs(ctx, server)
		}
		switch {
		case errors.Is(err, ErrNotFound) && mayMiss():
			return false, nil
		case err != nil:
			return false, err
		case server.Ready():
			return len(server.NICs) > 0 || !mayMiss(), nil
		}
		status = server.Status
		return false, server.failure()
	})
	if errors.Is(err, context.DeadlineExceeded) && status != "" {
		return nil, fmt.Errorf("it was last seen %s: %w", status, err)
	}
	if err != nil {
		return nil, err
	}
	return server, nil
}

func (p *serverPoller) fetchNICs(ctx context.Context, server *Server) error {
	nics, err := p.source.serverNICs(ctx, server.ID)
	for _, nic := range nics {
		if nic.Device == "" || nic.Device == server.ID {
			server.addNIC(nic.ID, nic.Port)
		}
	}
	return err
}

// pollUntil is a pollFunc. The server's labels, if they are known, narrow a shared list.
func (p *serverPoller) pollUntil(ctx context.Context, known ledger.Summary, stop func(*Server) bool) (server *Server, err error) {
	id := known.ID
	target := polled{id: id, labels: known.Labels}
	if created, _, ok := p.book.Recent(id); ok && known.Labels == nil {
		target.labels = created.Labels
	}
	err = p.waiter.wait(ctx, func(ctx context.Context, delay time.Duration) (_ bool, err error) {
		if server, err = p.poll(ctx, &target, delay); errors.Is(err, errNotListed) {
			server, err = p.pollByID(ctx, &target)
		}
		return err == nil && stop(server), forgetIfGone(p.book, id, err)
	})
	return server, err
}

package stackit

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// unlistedGrace is how long a server that is still being created may be missing
// from a shared list before its waiter asks for it by ID. Otherwise a lagging
// list would cost every waiter a request in every round.
const unlistedGrace = 30 * time.Second

func (p *poller) waitActive(ctx context.Context, id string) (*Server, error) {
	c := p.client
	w := watch{id: id, wantNICs: true}
	var graceEnds time.Time
	if made, ok := c.ledger.creates.get(subject{c.scope, KindServer, id}); ok {
		w.labels = made.labels
		if made.creating && !made.deleting {
			graceEnds = made.settledAt.Add(unlistedGrace)
		}
	}
	forgive := c.servers().patience(id)

	var server *Server
	var status ServerStatus
	err := c.wait(ctx, func(ctx context.Context, pause time.Duration) (_ bool, err error) {
		server, err = p.look(ctx, &w, pause)
		if errors.Is(err, errUnlisted) {
			if time.Now().Before(graceEnds) {
				return false, nil
			}
			server, err = p.lookAlone(ctx, &w)
		}
		if err == nil && server.Ready() && len(server.NICs) == 0 {
			err = p.fetchNICs(ctx, server)
		}
		switch {
		case errors.Is(err, ErrNotFound) && forgive():
			return false, nil
		case err != nil:
			return false, err
		case server.Ready():
			return len(server.NICs) > 0 || !forgive(), nil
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

func (p *poller) fetchNICs(ctx context.Context, server *Server) error {
	nics, err := p.client.iaas.ListServerNICs(ctx, server.ID)
	for _, nic := range nics {
		if nic.Device == "" || nic.Device == server.ID {
			server.addNIC(nic.ID, nic.Port)
		}
	}
	return err
}

func (p *poller) waitGone(ctx context.Context, id string) error {
	c := p.client
	w := watch{id: id}
	if made, ok := c.ledger.creates.get(subject{c.scope, KindServer, id}); ok {
		w.labels = made.labels
	}
	vanished := c.servers().vanishing(id)
	return c.wait(ctx, func(ctx context.Context, pause time.Duration) (bool, error) {
		server, err := p.look(ctx, &w, pause)
		if errors.Is(err, errUnlisted) {
			server, err = p.lookAlone(ctx, &w)
		}
		return vanished(server, err)
	})
}

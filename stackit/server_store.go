package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

const (
	withNICs    = true
	withoutNICs = false
)

func (b *backend) serverStore(nics bool) engine.Store[*Server] {
	get := func(ctx context.Context, id string) (*iaas.Server, error) { return b.iaas.GetServer(ctx, id, nics) }
	list := func(ctx context.Context, selector string) ([]iaas.Server, error) {
		return b.iaas.ListServers(ctx, selector, nics)
	}
	return engine.Store[*Server]{
		Kind:      kind.Server,
		Summarize: (*Server).summary,
		Failure:   (*Server).failure,
		Clone:     (*Server).clone,
		Get:       getter(get, newServer),
		List:      lister(list, newServer),
		Delete: func(ctx context.Context, _ *transport.Try, id string, _ func() (*Server, error)) error {
			return b.iaas.DeleteServer(ctx, id)
		},
	}
}

func (b *backend) updateServer(ctx context.Context, s *Server, update iaas.Update) error {
	return b.iaas.UpdateServer(ctx, s.ID, update)
}

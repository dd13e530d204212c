package stackit

import (
	"context"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A serverReader makes one request for each read. The API sends a server's NICs only
// together with its user data, so every read says whether it needs them.
type serverReader struct {
	api  *iaas.Client
	book ledger.Book
}

const (
	withNICs    = true
	withoutNICs = false
)

func (r serverReader) get(ctx context.Context, id string, nics bool) (*Server, error) {
	return readOne(ctx, r.book, id, newServer, func() (*iaas.Server, error) { return r.api.GetServer(ctx, id, nics) })
}

func (r serverReader) getWithoutNICs(ctx context.Context, id string) (*Server, error) {
	return r.get(ctx, id, withoutNICs)
}

// requireBooted returns ErrInUse while a server is being created, for a resource that it was given.
func (r serverReader) requireBooted(ctx context.Context, id string) error {
	server, err := r.getWithoutNICs(ctx, id)
	if err == nil && server.Status == ServerStatusCreating {
		return fmt.Errorf("%w: server %s is being created with it", ErrInUse, server.summary())
	}
	return ignoreNotFound(err)
}

func (r serverReader) list(ctx context.Context, want Labels, nics bool) ([]*Server, error) {
	return readList(r.book, want, newServer, func(selector string) ([]iaas.Server, error) { return r.api.ListServers(ctx, selector, nics) })
}

// serverNICs returns a server's NICs, without its user data.
func (r serverReader) serverNICs(ctx context.Context, id string) ([]iaas.NIC, error) {
	return r.api.ListServerNICs(ctx, id)
}

// projectNICs returns the NICs of all servers, without their user data.
func (r serverReader) projectNICs(ctx context.Context) ([]iaas.NIC, error) {
	return r.api.ListNICs(ctx, "", "")
}

// A serverStore returns servers with their NICs, or without. Concurrent lists share requests.
type serverStore struct {
	reader serverReader
	nics   bool
	lookup *lookup[*Server]
}

func newServerStore(reader serverReader, nics bool, lists *listStats) serverStore {
	listing := func(nics bool) listFunc[*Server] {
		return func(ctx context.Context, q query) ([]*Server, error) { return reader.list(ctx, q.labels, nics) }
	}
	source := lookupSource[*Server]{direct: listing(nics), clone: (*Server).clone, stats: lists}
	if nics {
		source.preview = listing(withoutNICs)
	}
	return serverStore{reader, nics, newLookup(source)}
}

func (s serverStore) get(ctx context.Context, id string) (*Server, error) {
	return s.reader.get(ctx, id, s.nics)
}

func (s serverStore) list(ctx context.Context, q query) ([]*Server, error) {
	return s.lookup.list(ctx, q)
}

func (s serverStore) remove(ctx context.Context, _ *transport.Try, id string, _ func() (*Server, error)) error {
	return ignoreIfDeleting(ctx, id, s.reader.getWithoutNICs, s.reader.api.DeleteServer(ctx, id))
}

package stackit

import (
	"cmp"
	"context"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

type nicStore struct {
	api  *iaas.Client
	book ledger.Book
}

func (s nicStore) get(ctx context.Context, id string) (*NIC, error) {
	return readOne(ctx, s.book, id, newNIC, func() (*iaas.NIC, error) { return s.api.GetNIC(ctx, id) })
}

func (s nicStore) list(ctx context.Context, q query) ([]*NIC, error) {
	return s.listBy(ctx, NICFilter{NetworkID: q.parent, Labels: q.labels})
}

func (s nicStore) listBy(ctx context.Context, f NICFilter) ([]*NIC, error) {
	convert := func(w *iaas.NIC) *NIC {
		n := newNIC(w)
		// A reply may leave out what the request's URL already says.
		if f.ServerID != "" {
			n.ServerID = cmp.Or(n.ServerID, f.ServerID)
		} else {
			n.NetworkID = cmp.Or(n.NetworkID, f.NetworkID)
		}
		return n
	}
	nics, err := readList(s.book, f.Labels, convert, func(selector string) ([]iaas.NIC, error) {
		if f.ServerID != "" {
			return s.api.ListServerNICs(ctx, f.ServerID)
		}
		return s.api.ListNICs(ctx, f.NetworkID, selector)
	})
	return slices.DeleteFunc(keepNamed(nics, f.Name), func(n *NIC) bool {
		return f.NetworkID != "" && n.NetworkID != f.NetworkID || f.ServerID != "" && n.ServerID != f.ServerID
	}), err
}

// remove reads first, because the API may delete an attached NIC, and so cut its server off.
func (s nicStore) remove(ctx context.Context, try *transport.Try, id string, read func() (*NIC, error)) error {
	nic, err := read()
	switch {
	case err != nil:
		return err
	case nic.ServerID != "":
		return errAttached(KindNIC, id, nic.ServerID)
	case nic.belongsToNetwork():
		return errAttached(KindNIC, id, "its network's "+nic.Type)
	}
	return s.api.DeleteNIC(ctx, try, nic.NetworkID, id)
}

package stackit

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A PublicIP is an internet address, as it was when it was read. It has no name.
type PublicIP struct {
	// ID is a UUID.
	ID string
	// IP is the address.
	IP netip.Addr
	// Labels are all of the public IP's labels.
	Labels Labels
	// NICID is the NIC that it is attached to, or empty.
	NICID string
}

func (p *PublicIP) summary() ledger.Summary { return ledger.Summary{ID: p.ID, Labels: p.Labels} }

func (p *PublicIP) alias() string { return p.IP.String() }

func (p *PublicIP) isAttachedToAny(nics []*NIC) bool {
	return slices.ContainsFunc(nics, func(n *NIC) bool { return n.ID == p.NICID })
}

func newPublicIP(w *iaas.PublicIP) *PublicIP {
	return &PublicIP{ID: w.ID, IP: netip.Addr(w.IP), Labels: Labels(w.Labels), NICID: w.NICID}
}

// A PublicIPSpec describes a public IP. It needs an Identity.
type PublicIPSpec struct {
	// ID, if set, is that of a public IP that is known to have existed. Ensure then reads it,
	// and never creates one: see [ServerSpec.ID].
	ID string
	// Identity is the labels by which the public IP is found. It must match no other public IP,
	// and must never change: see [Labels].
	Identity Labels
	// Labels only describe the public IP. They are also added to one that exists.
	Labels Labels
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsurePublicIP]
// would refuse the spec without asking the cloud.
func (s PublicIPSpec) Validate() error { return validate(s.checked()) }

func (s PublicIPSpec) checked() (PublicIPSpec, error) {
	var in check.Input
	s.ID = in.OptionalID("ID", s.ID)
	labels.CheckSpec(&in, false, s.Identity, s.Labels)
	return s, in.Err()
}

func (s PublicIPSpec) ensureRequest(api *iaas.Client) ensureRequest[*PublicIP] {
	return ensureRequest[*PublicIP]{
		id: s.ID, identity: s.Identity, labels: s.Labels, addLabels: api.LabelPublicIP,
		setLabels: func(r *PublicIP, all Labels) { r.Labels = all },
		create: func(ctx context.Context, try *transport.Try, set Labels) (*PublicIP, error) {
			w, err := api.CreatePublicIP(ctx, try, iaas.NewPublicIP{Labels: set})
			return converted(w, err, newPublicIP)
		},
	}
}

type publicIPStore struct {
	api  *iaas.Client
	book ledger.Book
}

func (s publicIPStore) get(ctx context.Context, id string) (*PublicIP, error) {
	return readOne(ctx, s.book, id, newPublicIP, func() (*iaas.PublicIP, error) { return s.api.GetPublicIP(ctx, id) })
}

func (s publicIPStore) list(ctx context.Context, q query) ([]*PublicIP, error) {
	return readList(s.book, q.labels, newPublicIP, func(selector string) ([]iaas.PublicIP, error) { return s.api.ListPublicIPs(ctx, selector) })
}

// remove reads first, because the API also deletes an attached address, and an address
// that has been given up cannot be had back.
func (s publicIPStore) remove(ctx context.Context, try *transport.Try, id string, read func() (*PublicIP, error)) error {
	ip, err := read()
	if err != nil {
		return err
	}
	if ip.NICID != "" {
		return errAttached(KindPublicIP, id, KindNIC.describe(ip.NICID))
	}
	return s.api.DeletePublicIP(ctx, try, id)
}

// EnsurePublicIP returns the public IP with the spec's Identity, creating it if there is
// none. It can return [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsurePublicIP(ctx context.Context, spec PublicIPSpec) (_ *PublicIP, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "EnsurePublicIP", KindPublicIP.describe(labels.String(spec.Identity)))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.publicIPs.ensure(ctx, spec.ensureRequest(c.iaas))
}

// GetPublicIP returns the public IP with the given ID, or [ErrPublicIPNotFound] if it does
// not exist.
func (c *Client) GetPublicIP(ctx context.Context, id string) (*PublicIP, error) {
	return getOperation(ctx, c.observers, "GetPublicIP", uuidOf(KindPublicIP, id), c.publicIPs.get)
}

// ListPublicIPs returns the public IPs that match the filter. A filter with a Name matches none.
func (c *Client) ListPublicIPs(ctx context.Context, filter Filter) ([]*PublicIP, error) {
	return listOperation(ctx, c.observers, "ListPublicIPs", filter, c.publicIPs.list)
}

// DeletePublicIP gives up a public IP. It succeeds if the public IP does not exist, and
// returns [ErrInUse] if it is attached.
func (c *Client) DeletePublicIP(ctx context.Context, id string) error {
	return idOperation(ctx, c.observers, "DeletePublicIP", uuidOf(KindPublicIP, id), c.publicIPs.delete)
}

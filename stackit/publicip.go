package stackit

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A PublicIP is an internet address, as it was when it was read. It has no name.
type PublicIP struct {
	// ID is a UUID.
	ID     string
	IP     netip.Addr
	Labels Labels
	// NICID is the NIC that it is attached to, or empty.
	NICID string
}

func (p *PublicIP) summary() ledger.Summary {
	s := ledger.Summary{ID: p.ID, Holder: p.NICID, Labels: p.Labels}
	if p.IP.IsValid() {
		s.Alias = p.IP.String()
	}
	return s
}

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

func (b *backend) publicIPSpec(s PublicIPSpec) engine.Spec[*PublicIP] {
	return engine.Spec[*PublicIP]{
		ID:       s.ID,
		Identity: s.Identity,
		Labels:   s.Labels,
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*PublicIP, error) {
			w, err := b.iaas.CreatePublicIP(ctx, try, iaas.NewPublicIP{Labels: set})
			return converted(w, err, newPublicIP)
		},
		Reconcile: reconcileWith(s.fields, b.updatePublicIP),
	}
}

func (s PublicIPSpec) fields(ip *PublicIP, update *iaas.Update) fieldTable {
	hasIdentity := labels.Contain(ip.Labels, s.Identity)
	return fieldTable{
		selects("ID"),
		selects("Identity"),
		labelsField(hasIdentity, &ip.Labels, s.Labels, update),
	}
}

func (b *backend) updatePublicIP(ctx context.Context, ip *PublicIP, update iaas.Update) error {
	return b.iaas.UpdatePublicIP(ctx, ip.ID, update)
}

func (b *backend) publicIPStore() engine.Store[*PublicIP] {
	return engine.Store[*PublicIP]{
		Kind:      kind.PublicIP,
		Summarize: (*PublicIP).summary,
		Get:       getter(b.iaas.GetPublicIP, newPublicIP),
		List:      lister(b.iaas.ListPublicIPs, newPublicIP),
		Delete:    b.deletePublicIP,
	}
}

// deletePublicIP reads first, because the API also deletes an attached address, and an address
// that has been given up cannot be had back.
func (b *backend) deletePublicIP(ctx context.Context, try *transport.Try, id string, read func() (*PublicIP, error)) error {
	ip, err := read()
	if err != nil {
		return err
	}
	if ip.NICID != "" {
		return errAttached(kind.PublicIP, id, describe(kind.NIC, ip.NICID))
	}
	return b.iaas.DeletePublicIP(ctx, try, id)
}

// EnsurePublicIP returns the public IP with the spec's Identity, creating it if there is
// none. It can return [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsurePublicIP(ctx context.Context, spec PublicIPSpec) (*PublicIP, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsurePublicIP", labels.String(spec.Identity), c.publicIPs, spec.checked, c.publicIPSpec)
}

// GetPublicIP returns the public IP with the given ID, or [ErrPublicIPNotFound] if it does
// not exist.
func (c *Client) GetPublicIP(ctx context.Context, id string) (*PublicIP, error) {
	return getOperation(ctx, c.observers, "GetPublicIP", uuidOf(kind.PublicIP, id), c.publicIPs.Get)
}

// ListPublicIPs returns the public IPs that match the filter. A filter with a Name matches none.
func (c *Client) ListPublicIPs(ctx context.Context, filter Filter) ([]*PublicIP, error) {
	return listOperation(ctx, c.observers, "ListPublicIPs", filter, c.publicIPs.List)
}

// DeletePublicIP gives up a public IP. It succeeds if the public IP does not exist, and
// returns [ErrInUse] if it is attached.
func (c *Client) DeletePublicIP(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "DeletePublicIP", uuidOf(kind.PublicIP, id), c.publicIPs.Delete)
}

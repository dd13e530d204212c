package stackit

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/iaas"
)

// A PublicIP is an internet address as it was when read. It has no name.
type PublicIP struct {
	ID     string
	IP     netip.Addr
	Labels Labels
	// NICID is the NIC that it is attached to, or empty.
	NICID string
}

func (p *PublicIP) summary() summary { return summary{id: p.ID, labels: p.Labels} }

func (p *PublicIP) on(nics []*NIC) bool {
	return slices.ContainsFunc(nics, func(n *NIC) bool { return n.ID == p.NICID })
}

func newPublicIP(w *iaas.PublicIP) *PublicIP {
	return &PublicIP{ID: w.ID, IP: netip.Addr(w.IP), Labels: Labels(w.Labels), NICID: w.NICID}
}

// A PublicIPSpec describes a public IP. It needs an Identity.
type PublicIPSpec struct {
	// ID is as in [ServerSpec].
	ID               string
	Identity, Labels Labels
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsurePublicIP]
// would refuse the spec without asking the cloud.
func (s PublicIPSpec) Validate() error { return validate(s.checked()) }

func (s PublicIPSpec) checked() (PublicIPSpec, error) {
	var k check
	s.ID = k.optionalID("ID", s.ID)
	k.specLabels(s.Identity, s.Labels)
	return s, k.err()
}

func (c *Client) publicIPs() collection[*PublicIP] {
	return collection[*PublicIP]{
		Client: c, kind: KindPublicIP,
		list:   lister(c, KindPublicIP, c.iaas.ListPublicIPs, newPublicIP),
		get:    c.getPublicIP,
		label:  labeller(c.iaas.LabelPublicIP),
		remove: c.deletePublicIP,
	}
}

func (c *Client) getPublicIP(ctx context.Context, id string) (*PublicIP, error) {
	w, err := c.iaas.GetPublicIP(ctx, id)
	return admitOne(c, KindPublicIP, w, err, newPublicIP)
}

// deletePublicIP reads first, because an address that is given up cannot be had back.
func (c *Client) deletePublicIP(ctx context.Context, id string) error {
	return c.rewrite(ctx, KindPublicIP, id, func(ctx context.Context) error {
		ip, err := c.getPublicIP(ctx, id)
		if err != nil {
			return err
		}
		if ip.NICID != "" {
			return attachedTo(KindPublicIP, id, KindNIC.named(ip.NICID))
		}
		return c.iaas.DeletePublicIP(ctx, id)
	})
}

// EnsurePublicIP returns the public IP with the spec's Identity, creating it if
// there is none. It can give [ErrAmbiguous], [ErrQuotaExceeded] and
// [ErrOutcomeUnknown].
func (c *Client) EnsurePublicIP(ctx context.Context, spec PublicIPSpec) (_ *PublicIP, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsurePublicIP", KindPublicIP.named(spec.Identity.text()))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.publicIPs().ensure(ctx, wish[*PublicIP]{
		id: spec.ID, identity: spec.Identity, labels: spec.Labels,
		create: func(ctx context.Context, labels Labels) (*PublicIP, error) {
			w, err := c.iaas.CreatePublicIP(ctx, iaas.NewPublicIP{Labels: labels})
			return converted(w, err, newPublicIP)
		},
	})
}

// GetPublicIP reads a public IP, or gives [ErrPublicIPNotFound].
func (c *Client) GetPublicIP(ctx context.Context, id string) (*PublicIP, error) {
	return c.publicIPs().byID(ctx, "GetPublicIP", id, c.getPublicIP)
}

// ListPublicIPs returns the public IPs that match. None matches a Name.
func (c *Client) ListPublicIPs(ctx context.Context, filter Filter) ([]*PublicIP, error) {
	return c.publicIPs().byFilter(ctx, "ListPublicIPs", filter)
}

// DeletePublicIP gives up a public IP, and succeeds if it is absent. One that is
// attached is [ErrInUse].
func (c *Client) DeletePublicIP(ctx context.Context, id string) error {
	k := c.publicIPs()
	return k.actByID(ctx, "DeletePublicIP", id, k.delete)
}

package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/transport"
)

// A link is an attachment to a server, to be made or removed.
type link struct {
	op, field string
	kind      ResourceKind
	// absent is the sentinel for the resource being attached. It is nil for a
	// detach, where absence is success.
	absent error
	// needed reads whether the write is still to be made.
	needed func(ctx context.Context, serverID, id string) (bool, error)
	write  func(ctx context.Context, serverID, id string) error
}

func (c *Client) relink(ctx context.Context, l link, serverID, id string) (_ Change, err error) {
	ctx, end := c.begin(ctx, l.op, l.kind.named(id))
	defer end(&err)
	var input check
	serverID, id = input.id("serverID", serverID), input.id(l.field, id)
	if err := input.err(); err != nil {
		return Unchanged, err
	}
	// A group can be on many servers, which need not wait for each other.
	lock := id
	if l.kind == KindSecurityGroup {
		lock = serverID
	}
	wrote := false
	err = c.rewrite(ctx, l.kind, lock, func(ctx context.Context) error {
		if needed, err := l.needed(ctx, serverID, id); !needed || err != nil {
			return err
		}
		err := l.write(ctx, serverID, id)
		wrote = wrote || err == nil || transport.MayHaveApplied(err)
		if errors.Is(err, transport.ErrAlreadyAttached) {
			return nil
		}
		if isAny(err, ErrNotFound, ErrConflict) {
			return c.explainRefusal(ctx, l, serverID, id, err)
		}
		return err
	})
	if l.absent == nil {
		err = ignoreAbsent(err)
	}
	return changed(wrote, err)
}

// explainRefusal reads again, since neither a 404 nor a 409 says reliably which
// of the two resources it is about, or whether the work is already done.
func (c *Client) explainRefusal(ctx context.Context, l link, serverID, id string, refusal error) error {
	needed, err := l.needed(ctx, serverID, id)
	switch {
	case err != nil || !needed:
		return err
	case !errors.Is(refusal, ErrNotFound):
		return refusal
	case l.absent == nil:
		return fmt.Errorf("%w: the API denies an attachment that it still reports", ErrConflict)
	}
	if _, err := c.getBareServer(ctx, serverID); err != nil {
		return err
	}
	if errors.Is(refusal, l.absent) {
		return refusal
	}
	return l.absent
}

// serverNICs reads a server's NICs, without which nothing can be attached to it.
func (c *Client) serverNICs(ctx context.Context, serverID string) ([]*NIC, error) {
	nics, err := c.listNICs(ctx, NICFilter{ServerID: serverID})
	if err == nil && len(nics) == 0 {
		return nil, fmt.Errorf("%w: server %s has no NIC yet", ErrNotReady, serverID)
	}
	return nics, err
}

// AttachNIC attaches a NIC to a server, unless it is attached there. The cloud
// may take a moment to show it. One that is attached elsewhere is [ErrInUse]. It
// can give [ErrServerNotFound] and [ErrNicNotFound].
func (c *Client) AttachNIC(ctx context.Context, serverID, nicID string) (Change, error) {
	return c.relink(ctx, link{
		op: "AttachNIC", field: "nicID", kind: KindNIC, absent: ErrNicNotFound, write: c.iaas.AttachNIC,
		needed: func(ctx context.Context, serverID, id string) (bool, error) {
			nic, err := c.getNIC(ctx, id)
			if err != nil || nic.ServerID == serverID {
				return false, err
			}
			if nic.ServerID != "" {
				return false, attachedTo(KindNIC, id, nic.ServerID)
			}
			return true, nil
		},
	}, serverID, nicID)
}

// DetachNIC detaches a NIC from a server. It succeeds, writing nothing, if the
// NIC is not attached to that server or either is absent.
func (c *Client) DetachNIC(ctx context.Context, serverID, nicID string) (Change, error) {
	return c.relink(ctx, link{
		op: "DetachNIC", field: "nicID", kind: KindNIC, write: c.iaas.DetachNIC,
		needed: func(ctx context.Context, serverID, id string) (bool, error) {
			nic, err := c.getNIC(ctx, id)
			if err != nil || nic.ServerID != serverID {
				return false, err
			}
			// A NIC can still name a server that is gone.
			_, err = c.getBareServer(ctx, serverID)
			return err == nil, err
		},
	}, serverID, nicID)
}

// AttachSecurityGroup adds a group to a server's NICs, unless they all have it.
// Until the server has a NIC it gives [ErrNotReady]. It can give
// [ErrServerNotFound] and [ErrSecurityGroupNotFound].
func (c *Client) AttachSecurityGroup(ctx context.Context, serverID, groupID string) (Change, error) {
	return c.relink(ctx, link{
		op: "AttachSecurityGroup", field: "groupID", kind: KindSecurityGroup,
		absent: ErrSecurityGroupNotFound, write: c.iaas.AttachSecurityGroup,
		needed: func(ctx context.Context, serverID, id string) (bool, error) {
			nics, err := c.serverNICs(ctx, serverID)
			return slices.ContainsFunc(nics, func(n *NIC) bool { return !slices.Contains(n.SecurityGroupIDs, id) }), err
		},
	}, serverID, groupID)
}

// DetachSecurityGroup removes a group from a server's NICs. It succeeds, writing
// nothing, if none has it or the server is absent.
func (c *Client) DetachSecurityGroup(ctx context.Context, serverID, groupID string) (Change, error) {
	return c.relink(ctx, link{
		op: "DetachSecurityGroup", field: "groupID", kind: KindSecurityGroup, write: c.iaas.DetachSecurityGroup,
		needed: func(ctx context.Context, serverID, id string) (bool, error) {
			nics, err := c.listNICs(ctx, NICFilter{ServerID: serverID})
			return slices.ContainsFunc(nics, func(n *NIC) bool { return slices.Contains(n.SecurityGroupIDs, id) }), err
		},
	}, serverID, groupID)
}

// AttachPublicIP attaches a public IP to a server, unless it is attached there.
// One that is attached elsewhere is [ErrInUse], and is not moved. Until the
// server has a NIC it gives [ErrNotReady], and on a network with no route out,
// [ErrInvalid]. It can give [ErrServerNotFound] and [ErrPublicIPNotFound].
func (c *Client) AttachPublicIP(ctx context.Context, serverID, publicIPID string) (Change, error) {
	return c.relink(ctx, link{
		op: "AttachPublicIP", field: "publicIPID", kind: KindPublicIP,
		absent: ErrPublicIPNotFound, write: c.iaas.AttachPublicIP,
		needed: func(ctx context.Context, serverID, id string) (bool, error) {
			ip, err := c.getPublicIP(ctx, id)
			if err != nil {
				return false, err
			}
			nics, err := c.serverNICs(ctx, serverID)
			if err != nil || ip.on(nics) {
				return false, err
			}
			if ip.NICID != "" {
				return false, attachedTo(KindPublicIP, id, KindNIC.named(ip.NICID))
			}
			return true, nil
		},
	}, serverID, publicIPID)
}

// DetachPublicIP detaches a public IP from a server. It succeeds, writing
// nothing, if the address is not attached to that server or either is absent.
func (c *Client) DetachPublicIP(ctx context.Context, serverID, publicIPID string) (Change, error) {
	return c.relink(ctx, link{
		op: "DetachPublicIP", field: "publicIPID", kind: KindPublicIP, write: c.iaas.DetachPublicIP,
		needed: func(ctx context.Context, serverID, id string) (bool, error) {
			ip, err := c.getPublicIP(ctx, id)
			if err != nil || ip.NICID == "" {
				return false, err
			}
			nics, err := c.listNICs(ctx, NICFilter{ServerID: serverID})
			return ip.on(nics), err
		},
	}, serverID, publicIPID)
}

package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// An attacher attaches NICs, security groups, public IPs and volumes to servers, and detaches them.
type attacher struct {
	api       *iaas.Client
	servers   serverReader
	nics      nicStore
	publicIPs publicIPStore
	volumes   volumeStore
	// groupLocks has a lock for the groups of each server. A group can be on many servers,
	// which need not wait for each other.
	groupLocks ledger.Book
}

// An attachRequest is one attach or detach.
type attachRequest struct {
	serverID, id string
	// book and lock name the lock to hold.
	book ledger.Book
	lock string
	// notFound is the sentinel for the resource that is attached. It is nil for a detach,
	// which succeeds if that does not exist.
	notFound error
	// isNeeded reads whether the write is still to be made.
	isNeeded func() (bool, error)
	write    func(ctx context.Context, try *transport.Try, serverID, id string) error
}

func (a attacher) apply(ctx context.Context, req attachRequest) (wrote bool, err error) {
	err = readModifyWrite(ctx, a.api, req.book, req.lock, func(try *transport.Try) error {
		if needed, err := req.isNeeded(); !needed || err != nil {
			return err
		}
		err := req.write(ctx, try, req.serverID, req.id)
		wrote = wrote || err == nil || transport.MayHaveApplied(err)
		if errors.Is(err, transport.ErrAlreadyAttached) {
			return nil
		}
		if sentinel.IsAny(err, ErrNotFound, ErrConflict) {
			return a.explainRefusal(ctx, req, err)
		}
		return err
	})
	if req.notFound == nil {
		err = ignoreNotFound(err)
	}
	return wrote, err
}

// explainRefusal reads again, because neither a 404 nor a 409 says reliably which of the two
// resources it is about, or whether the work is already done.
func (a attacher) explainRefusal(ctx context.Context, req attachRequest, refusal error) error {
	needed, err := req.isNeeded()
	switch {
	case err != nil || !needed:
		return err
	case !errors.Is(refusal, ErrNotFound):
		return refusal
	case req.notFound == nil:
		return fmt.Errorf("%w: the API denies an attachment that it still reports", ErrConflict)
	}
	if _, err := a.servers.get(ctx, req.serverID, withoutNICs); err != nil {
		return err
	}
	if errors.Is(refusal, req.notFound) {
		return refusal
	}
	return req.notFound
}

// requireNICs returns a server's NICs, without which nothing can be attached to it.
func (a attacher) requireNICs(ctx context.Context, serverID string) ([]*NIC, error) {
	nics, err := a.nics.listBy(ctx, NICFilter{ServerID: serverID})
	if err == nil && len(nics) == 0 {
		return nil, fmt.Errorf("%w: server %s has no NIC yet", ErrNotReady, serverID)
	}
	return nics, err
}

func (a attacher) attachNIC(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.nics.book, lock: id, notFound: ErrNicNotFound, write: a.api.AttachNIC,
		isNeeded: func() (bool, error) {
			nic, err := a.nics.get(ctx, id)
			if err != nil || nic.ServerID == serverID {
				return false, err
			}
			if nic.ServerID != "" {
				return false, errAttached(KindNIC, id, nic.ServerID)
			}
			return true, nil
		},
	})
}

func (a attacher) detachNIC(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.nics.book, lock: id, write: a.api.DetachNIC,
		isNeeded: func() (bool, error) {
			nic, err := a.nics.get(ctx, id)
			if err != nil || nic.ServerID != serverID {
				return false, err
			}
			// A NIC can still name a server that is gone.
			_, err = a.servers.get(ctx, serverID, withoutNICs)
			return err == nil, err
		},
	})
}

func (a attacher) attachGroup(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.groupLocks, lock: serverID, notFound: ErrSecurityGroupNotFound, write: a.api.AttachSecurityGroup,
		isNeeded: func() (bool, error) {
			nics, err := a.requireNICs(ctx, serverID)
			return slices.ContainsFunc(nics, func(n *NIC) bool { return !slices.Contains(n.SecurityGroupIDs, id) }), err
		},
	})
}

func (a attacher) detachGroup(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.groupLocks, lock: serverID, write: a.api.DetachSecurityGroup,
		isNeeded: func() (bool, error) {
			nics, err := a.nics.listBy(ctx, NICFilter{ServerID: serverID})
			return slices.ContainsFunc(nics, func(n *NIC) bool { return slices.Contains(n.SecurityGroupIDs, id) }), err
		},
	})
}

func (a attacher) attachPublicIP(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.publicIPs.book, lock: id, notFound: ErrPublicIPNotFound, write: a.api.AttachPublicIP,
		isNeeded: func() (bool, error) {
			ip, err := a.publicIPs.get(ctx, id)
			if err != nil {
				return false, err
			}
			nics, err := a.requireNICs(ctx, serverID)
			if err != nil || ip.isAttachedToAny(nics) {
				return false, err
			}
			if ip.NICID != "" {
				return false, errAttached(KindPublicIP, id, KindNIC.describe(ip.NICID))
			}
			return true, nil
		},
	})
}

func (a attacher) detachPublicIP(ctx context.Context, serverID, id string) (bool, error) {
	return a.apply(ctx, attachRequest{
		serverID: serverID, id: id, book: a.publicIPs.book, lock: id, write: a.api.DetachPublicIP,
		isNeeded: func() (bool, error) {
			ip, err := a.publicIPs.get(ctx, id)
			if err != nil || ip.NICID == "" {
				return false, err
			}
			nics, err := a.nics.listBy(ctx, NICFilter{ServerID: serverID})
			return ip.isAttachedToAny(nics), err
		},
	})
}

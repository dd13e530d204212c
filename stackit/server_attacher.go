package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// An attachment is one attach or detach of a NIC, a security group, a public IP or a volume.
type attachment struct {
	kind         *kind.Kind
	serverID, id string
	// isDetach makes it succeed if either resource does not exist.
	isDetach bool
	// isNeeded reads whether the write is still to be made.
	isNeeded func(context.Context) (bool, error)
	write    func(ctx context.Context, try *transport.Try, serverID, id string) error
}

// applyTo makes the attachment under the lock of the resource that is attached.
func applyTo[R any](ctx context.Context, b *backend, c *engine.Collection[R], a attachment) (wrote bool, err error) {
	a.kind = c.Kind()
	err = c.Modify(ctx, a.id, nil, b.attachmentWrite(a, &wrote))
	return wrote, a.ignoreAbsence(err)
}

// applyToGroups makes the attachment of a group under the server's lock. A group can be on many
// servers, which need not wait for each other.
func (b *backend) applyToGroups(ctx context.Context, a attachment) (wrote bool, err error) {
	a.kind = kind.SecurityGroup
	err = b.servers.Modify(ctx, a.serverID, b.groups.Scope.ByID(a.id), b.attachmentWrite(a, &wrote))
	return wrote, a.ignoreAbsence(err)
}

func (a attachment) ignoreAbsence(err error) error {
	if a.isDetach && sentinel.IsAny(err, ErrServerNotFound, a.kind.NotFound) {
		return nil
	}
	return err
}

func (b *backend) attachmentWrite(a attachment, wrote *bool) engine.Write {
	return func(ctx context.Context, try *transport.Try) error {
		isNeeded, err := a.isNeeded(ctx)
		if !isNeeded || err != nil {
			return err
		}
		err = a.write(ctx, try, a.serverID, a.id)
		*wrote = *wrote || err == nil || transport.MayHaveApplied(err)
		if sentinel.IsAny(err, ErrNotFound, ErrConflict) {
			return b.explainRefusal(ctx, try, a, err)
		}
		return err
	}
}

// explainRefusal reads again, because neither a 404 nor a 409 says reliably which of the two
// resources it is about, or whether the work is already done.
func (b *backend) explainRefusal(ctx context.Context, try *transport.Try, a attachment, refusal error) error {
	isNeeded, err := a.isNeeded(ctx)
	switch {
	case err != nil || !isNeeded:
		return err
	case !errors.Is(refusal, ErrNotFound):
		return refusal
	case a.isDetach:
		return fmt.Errorf("%w: the API denies an attachment that it still reports", ErrConflict)
	}
	if _, err := b.servers.Get(ctx, a.serverID); err != nil {
		return err
	}
	// isNeeded has read the resource, unless that is a group.
	if a.kind == kind.SecurityGroup {
		_, isAllowed, err := b.groups.GetIfAllowed(ctx, a.id)
		if err != nil {
			return err
		}
		if !isAllowed && errors.Is(refusal, ErrSecurityGroupNotFound) {
			return refusal
		}
	}
	try.Again()
	return transport.Reclassify(refusal, ErrNotReady)
}

// requireNICs returns a server's NICs, without which nothing can be attached to it.
func (b *backend) requireNICs(ctx context.Context, serverID string) ([]*NIC, error) {
	nics, err := b.listNICs(ctx, NICFilter{ServerID: serverID})
	if err == nil && len(nics) == 0 {
		return nil, fmt.Errorf("%w: server %s has no NIC yet", ErrNotReady, serverID)
	}
	return nics, err
}

func (b *backend) attachNIC(ctx context.Context, serverID, id string) (bool, error) {
	isNeeded := func(ctx context.Context) (bool, error) {
		nic, err := b.nics.Get(ctx, id)
		if err != nil || nic.ServerID == serverID {
			return false, err
		}
		if nic.ServerID != "" {
			return false, errAttached(kind.NIC, id, nic.ServerID)
		}
		return true, nil
	}
	return applyTo(ctx, b, b.nics, attachment{serverID: serverID, id: id, isNeeded: isNeeded, write: b.iaas.AttachNIC})
}

func (b *backend) detachNIC(ctx context.Context, serverID, id string) (bool, error) {
	isNeeded := func(ctx context.Context) (bool, error) {
		nic, err := b.nics.Get(ctx, id)
		if err != nil || nic.ServerID != serverID {
			return false, err
		}
		// A NIC can still name a server that is gone.
		_, err = b.servers.Get(ctx, serverID)
		return err == nil, err
	}
	return applyTo(ctx, b, b.nics, attachment{serverID: serverID, id: id, isDetach: true, isNeeded: isNeeded, write: b.iaas.DetachNIC})
}

func (b *backend) attachGroup(ctx context.Context, serverID, id string) (bool, error) {
	hasGroup := func(n *NIC) bool { return slices.Contains(n.SecurityGroupIDs, id) }
	lacksGroup := func(n *NIC) bool { return !hasGroup(n) }
	wasOnSome := false
	isNeeded := func(ctx context.Context) (bool, error) {
		nics, err := b.requireNICs(ctx, serverID)
		if !slices.ContainsFunc(nics, lacksGroup) {
			return false, err
		}
		wasOnSome = slices.ContainsFunc(nics, hasGroup)
		return true, nil
	}
	wrote, err := b.applyToGroups(ctx, attachment{serverID: serverID, id: id, isNeeded: isNeeded, write: b.iaas.AttachSecurityGroup})
	if !errors.Is(err, transport.ErrAlreadyAttached) {
		return wrote, err
	}
	edited, err := b.addGroupToEachNIC(ctx, serverID, id)
	// An attach that is refused for one NIC may still have reached the others.
	return wrote || edited || wasOnSome, err
}

// addGroupToEachNIC completes an attach that the API has refused as a duplicate. The API may stop at
// the first NIC that has the group, and then no repeat would reach the others.
func (b *backend) addGroupToEachNIC(ctx context.Context, serverID, id string) (wrote bool, _ error) {
	nics, err := b.requireNICs(ctx, serverID)
	if err != nil {
		return false, err
	}
	for _, nic := range nics {
		if slices.Contains(nic.SecurityGroupIDs, id) {
			continue
		}
		nic.ServerID = serverID // The list of a server's NICs need not say so.
		edit := nicEdit{read: b.nicReaderOf(*nic), addGroups: []string{id}}
		_, edited, err := b.editAttachedNIC(ctx, nic, edit)
		if errors.Is(err, ErrNicNotFound) {
			return wrote, fmt.Errorf("%w: NIC %s has just gone", ErrNotReady, nic.ID)
		}
		if err != nil {
			return wrote, fmt.Errorf("another NIC of the server has the group, so only an update of NIC %s can add it there: %w", nic.ID, err)
		}
		wrote = wrote || edited
	}
	return wrote, nil
}

func (b *backend) detachGroup(ctx context.Context, serverID, id string) (bool, error) {
	isNeeded := func(ctx context.Context) (bool, error) {
		nics, err := b.listNICs(ctx, NICFilter{ServerID: serverID})
		return slices.ContainsFunc(nics, func(n *NIC) bool { return slices.Contains(n.SecurityGroupIDs, id) }), err
	}
	return b.applyToGroups(ctx, attachment{serverID: serverID, id: id, isDetach: true, isNeeded: isNeeded, write: b.iaas.DetachSecurityGroup})
}

func (b *backend) attachPublicIP(ctx context.Context, serverID, id string) (bool, error) {
	b.servers.Scope.MarkWritten(serverID) // So that a wait for it reads the address.
	isNeeded := func(ctx context.Context) (bool, error) {
		ip, err := b.publicIPs.Get(ctx, id)
		if err != nil {
			return false, err
		}
		nics, err := b.requireNICs(ctx, serverID)
		if err != nil || ip.isAttachedToAny(nics) {
			return false, err
		}
		if ip.NICID != "" {
			return false, errAttached(kind.PublicIP, id, describe(kind.NIC, ip.NICID))
		}
		return true, nil
	}
	return applyTo(ctx, b, b.publicIPs, attachment{serverID: serverID, id: id, isNeeded: isNeeded, write: b.iaas.AttachPublicIP})
}

func (b *backend) detachPublicIP(ctx context.Context, serverID, id string) (bool, error) {
	isNeeded := func(ctx context.Context) (bool, error) {
		ip, err := b.publicIPs.Get(ctx, id)
		if err != nil || ip.NICID == "" {
			return false, err
		}
		nics, err := b.listNICs(ctx, NICFilter{ServerID: serverID})
		return ip.isAttachedToAny(nics), err
	}
	return applyTo(ctx, b, b.publicIPs, attachment{serverID: serverID, id: id, isDetach: true, isNeeded: isNeeded, write: b.iaas.DetachPublicIP})
}

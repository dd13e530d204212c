package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// AttachNIC attaches a NIC to a server, unless it is already attached there. The cloud may
// take a moment to show it. A NIC that is attached elsewhere is [ErrInUse]. It can also
// return [ErrServerNotFound] and [ErrNicNotFound].
func (c *Client) AttachNIC(ctx context.Context, serverID, nicID string) (Change, error) {
	return attachOperation(ctx, c.observers, "AttachNIC", kind.NIC, "nicID", serverID, nicID, c.attachNIC)
}

// DetachNIC detaches a NIC from a server. It succeeds, and writes nothing, if the NIC is
// not attached to that server or if either does not exist.
func (c *Client) DetachNIC(ctx context.Context, serverID, nicID string) (Change, error) {
	return attachOperation(ctx, c.observers, "DetachNIC", kind.NIC, "nicID", serverID, nicID, c.detachNIC)
}

// AttachSecurityGroup adds a group to a server's NICs, unless they all have it. It returns
// [ErrNotReady] until the server has a NIC. It can also return [ErrServerNotFound] and
// [ErrSecurityGroupNotFound]. If only some NICs have the group, it may have to update the
// others one by one, and returns [ErrForbidden] if the role does not allow that.
func (c *Client) AttachSecurityGroup(ctx context.Context, serverID, groupID string) (Change, error) {
	return attachOperation(ctx, c.observers, "AttachSecurityGroup", kind.SecurityGroup, "groupID", serverID, groupID, c.attachGroup)
}

// DetachSecurityGroup removes a group from a server's NICs. It succeeds, and writes nothing,
// if none has it or if the server does not exist.
func (c *Client) DetachSecurityGroup(ctx context.Context, serverID, groupID string) (Change, error) {
	return attachOperation(ctx, c.observers, "DetachSecurityGroup", kind.SecurityGroup, "groupID", serverID, groupID, c.detachGroup)
}

// AttachPublicIP attaches a public IP to a server, unless it is already attached there. One
// that is attached elsewhere is [ErrInUse], and is not moved. It returns [ErrNotReady] until
// the server has a NIC, and [ErrInvalid] if its network has no route out. It can also return
// [ErrServerNotFound] and [ErrPublicIPNotFound].
func (c *Client) AttachPublicIP(ctx context.Context, serverID, publicIPID string) (Change, error) {
	return attachOperation(ctx, c.observers, "AttachPublicIP", kind.PublicIP, "publicIPID", serverID, publicIPID, c.attachPublicIP)
}

// DetachPublicIP detaches a public IP from a server. It succeeds, and writes nothing, if the
// address is not attached to that server or if either does not exist.
func (c *Client) DetachPublicIP(ctx context.Context, serverID, publicIPID string) (Change, error) {
	return attachOperation(ctx, c.observers, "DetachPublicIP", kind.PublicIP, "publicIPID", serverID, publicIPID, c.detachPublicIP)
}

// attachOperation runs an Attach or a Detach method, whose parameter for id is called field.
func attachOperation(
	ctx context.Context, o observers, name string, k *kind.Kind, field, serverID, id string,
	do func(ctx context.Context, serverID, id string) (wrote bool, err error),
) (_ Change, err error) {
	ctx, end := o.begin(ctx, name, describe(k, id), ErrServerNotFound, k.NotFound)
	defer end(&err)
	var in check.Input
	serverID = in.ID("serverID", serverID)
	id = in.ID(field, id)
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	return updatedIf(do(ctx, serverID, id))
}

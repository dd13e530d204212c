package conformance

import (
	"net/netip"
	"slices"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/stackit"
)

func publicIPCases() []testCase {
	return []testCase{
		{name: "publicip/attach_and_detach", run: publicIPAttachment},
		{name: "publicip/attached_elsewhere_is_in_use", run: publicIPElsewhere},
	}
}

func publicIPAttachment(t *scope) {
	server := t.sharedServer()
	ip := publicIPs.ready(t, "ip")
	assert.True(t, ip.IP.IsValid())
	attach := func() (stackit.Change, error) { return t.client.AttachPublicIP(t.ctx, server.ID, ip.ID) }
	detach := func() (stackit.Change, error) { return t.client.DetachPublicIP(t.ctx, server.ID, ip.ID) }
	serverShows := func(addr netip.Addr) func() bool {
		return func() bool {
			return slices.ContainsFunc(servers.read(t, server.ID).NICs, func(n stackit.NIC) bool {
				return n.ID == server.NICs[0].ID && n.PublicIP == addr
			})
		}
	}

	t.fails(errOf(t.client.AttachPublicIP(t.ctx, server.ID, unusedID())), stackit.ErrPublicIPNotFound)
	t.fails(errOf(t.client.AttachPublicIP(t.ctx, unusedID(), ip.ID)), stackit.ErrServerNotFound)
	t.converges(stackit.Updated, attach, func() bool { return publicIPs.read(t, ip.ID).NICID == server.NICs[0].ID })
	t.eventually("the server's NIC shows the address", serverShows(ip.IP))
	t.eventually("the NIC shows it alone too", func() bool { return nics.read(t, server.NICs[0].ID).PublicIP == ip.IP })
	t.writesNothing(func() { t.fails(t.client.DeletePublicIP(t.ctx, ip.ID), stackit.ErrInUse) })
	t.unchanged(func() (stackit.Change, error) { return t.client.DetachPublicIP(t.ctx, unusedID(), ip.ID) })
	t.converges(stackit.Updated, detach, func() bool { return publicIPs.read(t, ip.ID).NICID == "" })
	t.eventually("the server's NIC shows no address", serverShows(netip.Addr{}))
}

func publicIPElsewhere(t *scope) {
	server := t.sharedServer()
	ip := publicIPs.ready(t, "ip")
	nic := nics.ready(t, "nic")
	t.attachPublicIP(ip.ID, nic.ID).ok(t)
	t.writesNothing(func() { t.fails(errOf(t.client.AttachPublicIP(t.ctx, server.ID, ip.ID)), stackit.ErrInUse) })
	t.unchanged(func() (stackit.Change, error) { return t.client.DetachPublicIP(t.ctx, server.ID, ip.ID) })
	assert.Equal(t, nic.ID, publicIPs.read(t, ip.ID).NICID)
}

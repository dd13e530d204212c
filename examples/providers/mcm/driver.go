// Package mcm is a driver for Gardener's machine-controller-manager (MCM).
//
// It translates: a MachineClass into a [stackit.ServerSpec], and an error into
// one of MCM's codes. Looking up, retrying and waiting are the library's.
package mcm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"

	"github.com/stackit-machinery/machinery/stackit"
)

// A Driver implements [driver.Driver]. It is safe for concurrent use.
type Driver struct {
	clients *stackit.ClientCache
}

var _ driver.Driver = (*Driver)(nil)

// NewDriver returns a Driver that asks clients for a client on every call, so a
// rotated key takes effect at once.
func NewDriver(clients *stackit.ClientCache) *Driver { return &Driver{clients: clients} }

// CreateMachine makes or adopts the machine's server, and returns when it is
// complete. It waits because a lack of capacity shows only during the boot.
func (d *Driver) CreateMachine(ctx context.Context, req *driver.CreateMachineRequest) (*driver.CreateMachineResponse, error) {
	m, err := d.machine(req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, coded(err)
	}
	if m.migrated {
		return nil, withCode(codes.AlreadyExists, fmt.Errorf("machine %s was migrated and can only be deleted", m.name))
	}
	server, err := m.complete(ctx, m.id.ServerID())
	switch {
	case errors.Is(err, stackit.ErrAmbiguous):
		return nil, withCode(codes.AlreadyExists, err)
	case errors.Is(err, stackit.ErrServerNotFound):
		// It was deleted while it booted. The next attempt makes another.
		return nil, withCode(codes.Unavailable, err)
	case err != nil:
		return nil, coded(err)
	}
	return &driver.CreateMachineResponse{ProviderID: m.providerID(server), NodeName: m.name, Addresses: addresses(server)}, nil
}

// InitializeMachine completes a server whose CreateMachine was interrupted. It
// never creates one.
func (d *Driver) InitializeMachine(ctx context.Context, req *driver.InitializeMachineRequest) (*driver.InitializeMachineResponse, error) {
	m, err := d.machine(req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, coded(err)
	}
	server, err := m.server(ctx)
	if err == nil && !m.migrated {
		server, err = m.complete(ctx, server.ID)
	}
	if err != nil {
		return nil, coded(err)
	}
	return &driver.InitializeMachineResponse{ProviderID: m.providerID(server), NodeName: m.name, Addresses: addresses(server)}, nil
}

// GetMachineStatus succeeds only for a complete server, because MCM then skips
// both CreateMachine and InitializeMachine.
//
// Any other server is Uninitialized, even one that has failed or whose class is
// invalid. InitializeMachine gives the reason; given here, it would stop MCM from
// deleting the machine.
func (d *Driver) GetMachineStatus(ctx context.Context, req *driver.GetMachineStatusRequest) (*driver.GetMachineStatusResponse, error) {
	m, err := d.machine(req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, coded(err)
	}
	server, err := m.server(ctx)
	if err != nil {
		return nil, coded(err)
	}
	if server.Status == stackit.ServerStatusDeleting {
		// MCM would store its ID, and never make the machine another server.
		return nil, withCode(codes.NotFound, fmt.Errorf("server %s is being deleted", server.ID))
	}
	resp := &driver.GetMachineStatusResponse{ProviderID: m.providerID(server), NodeName: m.name, Addresses: addresses(server)}
	if spec, err := m.serverSpec(); !m.migrated && (err != nil || !server.Satisfies(spec)) {
		return resp, withCode(codes.Uninitialized, fmt.Errorf("server %s is %s and not complete", server.ID, server.Status))
	}
	return resp, nil
}

// DeleteMachine returns when the server and its leftovers are gone. An ID wins
// over the name, which an orphan may share with a live machine.
func (d *Driver) DeleteMachine(ctx context.Context, req *driver.DeleteMachineRequest) (*driver.DeleteMachineResponse, error) {
	m, err := d.machine(req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, coded(err)
	}
	teardown := stackit.Teardown{ServerID: m.id.ServerID(), Name: m.name, Identity: m.identity()}
	if m.migrated {
		teardown.Migrated, teardown.NetworkID = true, m.spec.Networking.NetworkID
	}
	if err := m.client.TeardownServer(ctx, teardown); err != nil && !m.cannotExist(err) {
		return nil, coded(err)
	}
	return &driver.DeleteMachineResponse{}, nil
}

// ListMachines returns the class's servers. MCM deletes each one whose ID is not,
// byte for byte, the one that its Machine holds.
func (d *Driver) ListMachines(ctx context.Context, req *driver.ListMachinesRequest) (*driver.ListMachinesResponse, error) {
	c, err := d.class(req.MachineClass, req.Secret, stackit.ProviderID{})
	if err != nil {
		return nil, coded(err)
	}
	servers, err := c.client.ListServers(ctx, stackit.ServerFilter{Labels: stackit.Labels{classLabel: c.className}, OmitNICs: true})
	if err != nil {
		return nil, coded(err)
	}
	names := make(map[string]string, len(servers))
	for _, server := range servers {
		names[stackit.GardenerProviderID(c.client.ProjectID(), server.ID)] = cmp.Or(server.Labels[machineLabel], server.Name)
	}
	return &driver.ListMachinesResponse{MachineList: names}, nil
}

// GetVolumeIDs is Unimplemented.
func (*Driver) GetVolumeIDs(context.Context, *driver.GetVolumeIDsRequest) (*driver.GetVolumeIDsResponse, error) {
	return nil, withCode(codes.Unimplemented, errors.New("this driver does not map persistent volumes to their IDs"))
}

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
	"slices"
	"strings"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"

	"github.com/stackit-machinery/machinery/stackit"
)

// A Driver implements [driver.Driver]. It is safe for concurrent use.
type Driver struct {
	// FailedBootPause is how long a machine whose server has failed for a lack of room gets
	// the same error again, without another boot. After any other failed boot the pause is
	// three minutes at most. Set it to MCM's --resource-exhausted-retry before the first call.
	// MCM does not keep its pauses itself: it also calls whenever it reconciles the class, and
	// a boot costs up to 40 requests.
	FailedBootPause time.Duration

	clients *stackit.ClientCache
	pauses  pauses
}

var _ driver.Driver = (*Driver)(nil)

// NewDriver returns a Driver that asks clients for a client on every call, so a
// rotated key takes effect at once.
func NewDriver(clients *stackit.ClientCache) *Driver { return &Driver{clients: clients} }

// createTimeout limits one call of CreateMachine. While that runs, MCM can neither delete
// the Machine nor time it out, so hibernation waits as well.
const createTimeout = 10 * time.Minute

// CreateMachine makes or adopts the machine's server, and returns when it is
// complete. It waits because a lack of capacity shows only during the boot. After ten
// minutes it gives DeadlineExceeded, and leaves the server for the next call to adopt.
func (d *Driver) CreateMachine(ctx context.Context, req *driver.CreateMachineRequest) (*driver.CreateMachineResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	if err := checkProvider(req.MachineClass); err != nil {
		return nil, withCode(codes.InvalidArgument, err)
	}
	m, err := d.machine(req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, coded(err, req.Machine.Status.LastOperation)
	}
	if m.migrated {
		return nil, withCode(codes.AlreadyExists, fmt.Errorf("machine %s was migrated and can only be deleted", m.name))
	}
	if err := d.pauses.cause(req); err != nil {
		return nil, coded(err, req.Machine.Status.LastOperation)
	}
	server, err := m.provision(ctx)
	if errors.Is(err, stackit.ErrServerFailed) {
		d.pauses.start(req, d.pauseAfter(err), err)
	}
	if errors.Is(err, stackit.ErrServerNotFound) {
		// It was deleted while it booted. The next attempt makes another.
		return nil, withCode(codes.Unavailable, err)
	}
	if err != nil {
		return nil, coded(err, req.Machine.Status.LastOperation)
	}
	return &driver.CreateMachineResponse{ProviderID: m.providerID(server), NodeName: m.name, Addresses: addresses(server)}, nil
}

// pauseAfter returns how long MCM means to wait after a boot that ended with the failure.
func (d *Driver) pauseAfter(failure error) time.Duration {
	if errors.Is(failure, stackit.ErrResourceExhausted) {
		return d.FailedBootPause
	}
	return min(d.FailedBootPause, time.Duration(machineutils.MediumRetry))
}

// InitializeMachine is Unimplemented, which MCM takes as done. CreateMachine leaves
// nothing to do, and MCM would repeat a failure here every 5 s whatever its code.
func (*Driver) InitializeMachine(context.Context, *driver.InitializeMachineRequest) (*driver.InitializeMachineResponse, error) {
	return nil, withCode(codes.Unimplemented, errors.New("CreateMachine completes the server"))
}

// GetMachineStatus succeeds if the server with the machine's ID exists. MCM stores
// an ID only once CreateMachine has succeeded. Until then the answer is NotFound,
// even if there is a server, so that CreateMachine adopts and completes it.
func (d *Driver) GetMachineStatus(ctx context.Context, req *driver.GetMachineStatusRequest) (*driver.GetMachineStatusResponse, error) {
	if req.Machine.Spec.ProviderID == "" {
		return nil, withCode(codes.NotFound, fmt.Errorf("machine %s has no provider ID yet", req.Machine.Name))
	}
	m, err := d.machine(req.Machine, req.MachineClass, req.Secret)
	if err != nil {
		return nil, coded(err, req.Machine.Status.LastOperation)
	}
	server, err := m.server(ctx)
	if err != nil {
		return nil, coded(err, req.Machine.Status.LastOperation)
	}
	return &driver.GetMachineStatusResponse{ProviderID: m.providerID(server), NodeName: m.name, Addresses: addresses(server)}, nil
}

// DeleteMachine returns when the server and its leftovers are gone. An ID wins
// over the name, which an orphan may share with a live machine.
func (d *Driver) DeleteMachine(ctx context.Context, req *driver.DeleteMachineRequest) (*driver.DeleteMachineResponse, error) {
	if err := awaitLastCreate(ctx, req.Machine); err != nil {
		return nil, coded(err, req.Machine.Status.LastOperation)
	}
	for _, providerID := range idsToDelete(req.Machine.Spec.ProviderID) {
		obj := *req.Machine
		obj.Spec.ProviderID = providerID
		m, err := d.machine(&obj, req.MachineClass, req.Secret)
		if err == nil {
			err = m.teardown(ctx)
		}
		if err != nil {
			return nil, coded(err, req.Machine.Status.LastOperation)
		}
	}
	return &driver.DeleteMachineResponse{}, nil
}

// idsToDelete returns the provider IDs to delete a machine by, where "" stands for
// its label. STACKIT's provider deletes by label if an ID starts with its name but
// lacks its form. An orphan's ID always has that form, since ListMachines wrote it.
func idsToDelete(stored string) []string {
	id, err := stackit.ParseProviderID(stored)
	switch {
	case !strings.HasPrefix(stored, providerName) || id.ProjectID() != "":
		return []string{stored}
	case err != nil:
		return []string{""}
	}
	return []string{stored, ""}
}

// ListMachines returns the class's servers. MCM deletes each one whose ID is not,
// byte for byte, the one that its Machine holds.
func (d *Driver) ListMachines(ctx context.Context, req *driver.ListMachinesRequest) (*driver.ListMachinesResponse, error) {
	names := map[string]string{}
	if isForeign(req.MachineClass) || !fitsLabel(req.MachineClass.Name) {
		// It has no servers, and an error would end MCM's collection of all later classes.
		return &driver.ListMachinesResponse{MachineList: names}, nil
	}
	c, err := d.class(req.MachineClass, req.Secret, stackit.ProviderID{})
	if err != nil {
		return nil, coded(err, v1alpha1.LastOperation{})
	}
	servers, err := c.client.ListServers(ctx, stackit.ServerFilter{Labels: stackit.Labels{classLabel: c.className}, OmitNICs: true})
	if err != nil {
		return nil, coded(err, v1alpha1.LastOperation{})
	}
	for _, server := range servers {
		names[stackit.GardenerProviderID(c.client.ProjectID(), server.ID)] = cmp.Or(server.Labels[machineLabel], server.Name)
	}
	return &driver.ListMachinesResponse{MachineList: names}, nil
}

// csiDrivers are those whose volume handle is the ID of a STACKIT volume.
var csiDrivers = []string{"block-storage.csi.stackit.cloud", "cinder.csi.openstack.org"}

// GetVolumeIDs returns the IDs of the STACKIT volumes among persistent volumes, so
// that a drain can wait for them to detach.
func (*Driver) GetVolumeIDs(_ context.Context, req *driver.GetVolumeIDsRequest) (*driver.GetVolumeIDsResponse, error) {
	resp := &driver.GetVolumeIDsResponse{}
	for _, pv := range req.PVSpecs {
		if pv != nil && pv.CSI != nil && pv.CSI.VolumeHandle != "" && slices.Contains(csiDrivers, pv.CSI.Driver) {
			resp.VolumeIDs = append(resp.VolumeIDs, pv.CSI.VolumeHandle)
		}
	}
	return resp, nil
}

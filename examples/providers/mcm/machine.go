package mcm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stackit-machinery/machinery/stackit"
)

// Existing clusters hold these names, so none can change.
const (
	providerName       = "stackit"
	machineLabel       = "kubernetes.io/machine"
	classLabel         = "kubernetes.io/machineclass"
	migratedAnnotation = "stackit.cloud/migrated-machine"
	projectIDKey       = "project-id"
	serviceAccountKey  = "serviceaccount.json"
	userDataKey        = "userData"
)

// A class is a MachineClass and its Secret, read for one call.
type class struct {
	className string
	spec      providerSpec
	userData  []byte
	client    *stackit.Client
}

// A machine is a Machine and its class, read for one call.
type machine struct {
	class
	name     string
	id       stackit.ProviderID // zero until MCM has stored one
	migrated bool
}

// class checks only what a client needs, so that a machine whose class is
// otherwise invalid can be deleted. The project and region of id, where it has
// them, win over the class's: that is where the server is.
func (d *Driver) class(mc *v1alpha1.MachineClass, secret *corev1.Secret, id stackit.ProviderID) (c class, err error) {
	if err := json.Unmarshal(mc.ProviderSpec.Raw, &c.spec); err != nil {
		return c, fmt.Errorf("%w: providerSpec of MachineClass %s: %w", stackit.ErrInvalid, mc.Name, err)
	}
	c.className = mc.Name
	c.userData = secret.Data[userDataKey]
	project := cmp.Or(id.ProjectID(), string(secret.Data[projectIDKey]))
	region := cmp.Or(id.Region(), c.spec.Region)
	c.client, err = d.clients.Get(project, region, secret.Data[serviceAccountKey])
	if err != nil {
		return c, fmt.Errorf("providerSpec.region, or the Secret's %s or %s: %w", projectIDKey, serviceAccountKey, err)
	}
	return c, nil
}

// checkProvider is only for a create. Many classes name no provider, and their machines
// must still be found and deleted.
func checkProvider(mc *v1alpha1.MachineClass) error {
	if mc.Provider != providerName {
		return fmt.Errorf("MachineClass %s is for the provider %q, not %q", mc.Name, mc.Provider, providerName)
	}
	return nil
}

// isForeign reports whether a class is another driver's, as one left over from OpenStack is.
// If it names no provider, its providerSpec tells: OpenStack's is nested in a "spec".
func isForeign(mc *v1alpha1.MachineClass) bool {
	if mc.Provider != "" {
		return mc.Provider != providerName
	}
	var shape struct {
		Region string          `json:"region"`
		Spec   json.RawMessage `json:"spec"`
	}
	err := json.Unmarshal(mc.ProviderSpec.Raw, &shape)
	return err == nil && shape.Region == "" && shape.Spec != nil
}

func (d *Driver) machine(obj *v1alpha1.Machine, mc *v1alpha1.MachineClass, secret *corev1.Secret) (m machine, err error) {
	m.name = obj.Name
	m.migrated, _ = strconv.ParseBool(obj.Annotations[migratedAnnotation]) // Anything else is false.
	if obj.Spec.ProviderID != "" {
		m.id, err = stackit.ParseProviderID(obj.Spec.ProviderID)
		if err != nil {
			return m, err
		}
	}
	m.class, err = d.class(mc, secret, m.id)
	return m, err
}

func (m machine) identity() stackit.Labels { return stackit.Labels{machineLabel: m.name} }

// providerID keeps a stored ID's spelling, since MCM writes the answer back.
func (m machine) providerID(server *stackit.Server) string {
	return cmp.Or(m.id.String(), stackit.GardenerProviderID(m.client.ProjectID(), server.ID))
}

// server returns the ID and the NICs of the machine's server, without fetching its user data.
// A NIC shows that the server exists. That it does not is believed only of a read by ID.
func (m machine) server(ctx context.Context) (*stackit.Server, error) {
	nics, err := m.client.ListNICs(ctx, stackit.NICFilter{ServerID: m.id.ServerID(), OmitPublicIPs: true})
	if err != nil && !errors.Is(err, stackit.ErrNotFound) {
		return nil, err
	}
	if len(nics) == 0 {
		return m.client.GetServerWithoutNICs(ctx, m.id.ServerID())
	}
	server := &stackit.Server{ID: m.id.ServerID()}
	for _, nic := range nics {
		server.NICs = append(server.NICs, *nic)
	}
	return server, nil
}

// fitsLabel reports whether a server's label can hold the value. STACKIT's rule is
// that of Kubernetes, whose names can be longer.
func fitsLabel(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

// provision returns the server, active and with its allowed addresses. It may
// create one only if the machine has no ID.
func (m machine) provision(ctx context.Context) (*stackit.Server, error) {
	spec, err := m.serverSpec()
	if err != nil {
		return nil, err
	}
	server, err := m.provisionOne(ctx, spec)
	if isDeniedByRole(err) {
		found, findErr := m.client.FindServer(ctx, m.identity())
		if findErr == nil {
			server, _, err = m.client.ProvisionServer(ctx, withoutServerUpdate(spec, found))
		}
	}
	if errors.Is(err, stackit.ErrServerFailed) && m.id.ServerID() == "" && isDisposable(spec.BootVolume) {
		failure := m.removeIfNeverLaunched(ctx)
		if failure != nil {
			// The code must stay that of the boot, which decides MCM's pause.
			err = fmt.Errorf("%w; and removing it: %s", err, failure.Error())
		}
	}
	return server, err
}

// withoutServerUpdate returns the spec for a role that may not update the server, which an
// earlier attempt made, perhaps before the class was edited. Its name, labels and metadata
// stay as they are, as under STACKIT's provider. Security groups and allowed addresses stay
// in the spec: a node that lacks them would join the cluster and drop its traffic.
func withoutServerUpdate(spec stackit.ServerSpec, server *stackit.Server) stackit.ServerSpec {
	spec.ID = cmp.Or(spec.ID, server.ID)
	spec.Name = server.Name
	spec.Labels = nil
	spec.Metadata = nil
	return spec
}

// isDisposable reports whether a server with this disk can be deleted and made again. That
// must neither put an existing volume at risk nor leave a new one behind.
func isDisposable(boot stackit.BootVolume) bool {
	return boot.Ephemeral || boot.VolumeID == "" && *boot.DeleteWithServer
}

// firstBootLimit exceeds the 45 minutes that Gardener allows a boot.
const firstBootLimit = time.Hour

// removeIfNeverLaunched deletes a server that failed in its first boot, so that the next
// attempt makes another. One that has ever run may hold data, and stays. So does an old one,
// in case the API does not report its launch.
func (m machine) removeIfNeverLaunched(ctx context.Context) error {
	server, err := m.client.FindServer(ctx, m.identity())
	if err != nil || server.Err() == nil || !server.LaunchedAt.IsZero() || time.Since(server.CreatedAt) > firstBootLimit {
		return err
	}
	return m.client.TeardownServer(ctx, stackit.Teardown{ServerID: server.ID, Identity: m.identity()})
}

func (m machine) teardown(ctx context.Context) error {
	if m.migrated {
		return m.teardownMigrated(ctx)
	}
	if m.id.ServerID() == "" && !fitsLabel(m.name) {
		return nil // No server can carry its label.
	}
	return m.client.TeardownServer(ctx, stackit.Teardown{ServerID: m.id.ServerID(), Name: m.name, Identity: m.identity()})
}

func addresses(server *stackit.Server) (found []corev1.NodeAddress) {
	for _, nic := range server.NICs {
		for _, addr := range []netip.Addr{nic.IPv4, nic.IPv6} {
			if addr.IsValid() {
				found = append(found, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: addr.String()})
			}
		}
	}
	return found
}

package mcm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"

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
	if mc.Provider != providerName {
		return c, fmt.Errorf("%w: MachineClass %s is for the provider %q, not %q", stackit.ErrInvalid, mc.Name, mc.Provider, providerName)
	}
	if err := json.Unmarshal(mc.ProviderSpec.Raw, &c.spec); err != nil {
		return c, fmt.Errorf("%w: providerSpec of MachineClass %s: %w", stackit.ErrInvalid, mc.Name, err)
	}
	c.className, c.userData = mc.Name, secret.Data[userDataKey]
	project := cmp.Or(id.ProjectID(), string(secret.Data[projectIDKey]))
	if c.client, err = d.clients.Get(project, cmp.Or(id.Region(), c.spec.Region), secret.Data[serviceAccountKey]); err != nil {
		return c, fmt.Errorf("providerSpec.region, or the Secret's %s or %s: %w", projectIDKey, serviceAccountKey, err)
	}
	return c, nil
}

func (d *Driver) machine(obj *v1alpha1.Machine, mc *v1alpha1.MachineClass, secret *corev1.Secret) (m machine, err error) {
	m.name, m.migrated = obj.Name, obj.Annotations[migratedAnnotation] == "true"
	if obj.Spec.ProviderID != "" {
		if m.id, err = stackit.ParseProviderID(obj.Spec.ProviderID); err != nil {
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

func (m machine) server(ctx context.Context) (*stackit.Server, error) {
	if id := m.id.ServerID(); id != "" {
		return m.client.GetServer(ctx, id)
	}
	server, err := m.client.FindServer(ctx, m.identity())
	if m.cannotExist(err) {
		return nil, fmt.Errorf("%w: %w", stackit.ErrServerNotFound, err)
	}
	return server, err
}

// cannotExist reports whether the library refused the machine's name before it
// sent anything. It refused every create too, so there is nothing to delete.
func (m machine) cannotExist(err error) bool {
	e, ok := errors.AsType[*stackit.Error](err)
	return ok && e.StatusCode == 0 && errors.Is(e, stackit.ErrInvalid) && m.id.ServerID() == "" && !m.migrated
}

// complete returns the server, active and with its allowed addresses. It may
// create one only if serverID is empty.
func (m machine) complete(ctx context.Context, serverID string) (*stackit.Server, error) {
	spec, err := m.serverSpec()
	if err != nil {
		return nil, err
	}
	spec.ID = serverID
	server, _, err := m.client.EnsureServer(ctx, spec)
	if err != nil || server.Satisfies(spec) {
		return server, err
	}
	if _, err := m.client.WaitServerActive(ctx, server.ID); err != nil {
		return nil, err
	}
	// Only now is there a NIC to put the allowed addresses on.
	spec.ID = server.ID
	server, _, err = m.client.EnsureServer(ctx, spec)
	return server, err
}

func addresses(server *stackit.Server) (found []corev1.NodeAddress) {
	for _, nic := range server.NICs {
		if nic.IPv4.IsValid() {
			found = append(found, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: nic.IPv4.String()})
		}
	}
	return found
}

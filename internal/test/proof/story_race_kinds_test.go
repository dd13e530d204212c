package proof

import (
	"context"
	"strings"

	"github.com/stackit-machinery/machinery/stackit"
)

// A result is what a call has returned.
type result struct {
	id      string
	isReady bool
	// hasFailed is for an ensure that returns a failed resource without an error.
	hasFailed bool
}

// A method is how a process ensures a resource.
type method struct {
	// ensure gets the stored ID, if there is one.
	ensure func(ctx context.Context, c *stackit.Client, id string) (result, error)
	// wait, if set, follows an ensure whose resource is not ready.
	wait func(ctx context.Context, c *stackit.Client, id string) error
	// alwaysWaits is whether ensure itself does that.
	alwaysWaits bool
}

func provisioning(spec stackit.ServerSpec) method {
	m := serverMethod((*stackit.Client).ProvisionServer, spec)
	m.alwaysWaits = true
	return m
}

func serverMethod(
	ensure func(*stackit.Client, context.Context, stackit.ServerSpec) (*stackit.Server, stackit.Change, error), spec stackit.ServerSpec,
) method {
	return method{
		ensure: func(ctx context.Context, c *stackit.Client, id string) (result, error) {
			spec := spec
			spec.ID = id
			server, _, err := ensure(c, ctx, spec)
			if err != nil {
				return result{}, err
			}
			return result{id: server.ID, isReady: server.Ready(), hasFailed: server.Status == stackit.ServerStatusError}, nil
		},
		wait: func(ctx context.Context, c *stackit.Client, id string) error {
			return errOf(c.WaitServerActive(ctx, id))
		},
	}
}

// methodFor returns a way to ensure the story's resource of a kind.
func (a *actor) methodFor(kind stackit.ResourceKind, networkID string) (m method) {
	own := identity(a.name)
	switch kind {
	case stackit.KindServer:
		spec := a.machineSpec(a.name, networkID)
		m = pick(a.dice, provisioning(spec), serverMethod((*stackit.Client).EnsureServer, spec))
	case stackit.KindVolume:
		m.ensure = func(ctx context.Context, c *stackit.Client, id string) (result, error) {
			volume, _, err := c.EnsureVolume(ctx, stackit.VolumeSpec{ID: id, Identity: own, Labels: a.cluster, Zone: zone, SizeGB: 1})
			if err != nil {
				return result{}, err
			}
			return result{id: volume.ID, isReady: volume.Ready(), hasFailed: strings.HasPrefix(volume.Status, "ERROR")}, nil
		}
		m.wait = func(ctx context.Context, c *stackit.Client, id string) error {
			return errOf(c.WaitVolumeReady(ctx, id))
		}
	case stackit.KindNetwork:
		m.ensure = func(ctx context.Context, c *stackit.Client, id string) (result, error) {
			network, _, err := c.EnsureNetwork(ctx, stackit.NetworkSpec{ID: id, Name: a.name, Identity: own, Labels: a.cluster})
			if err != nil {
				return result{}, err
			}
			return result{id: network.ID, isReady: network.Ready()}, nil
		}
		m.wait = func(ctx context.Context, c *stackit.Client, id string) error {
			return errOf(c.WaitNetworkReady(ctx, id))
		}
	case stackit.KindNIC:
		m.ensure = func(ctx context.Context, c *stackit.Client, id string) (result, error) {
			nic, _, err := c.EnsureNIC(ctx, stackit.NICSpec{ID: id, Identity: own, Labels: a.cluster, NetworkID: networkID})
			if err != nil {
				return result{}, err
			}
			return result{id: nic.ID, isReady: true}, nil
		}
	case stackit.KindPublicIP:
		m.ensure = func(ctx context.Context, c *stackit.Client, id string) (result, error) {
			ip, _, err := c.EnsurePublicIP(ctx, stackit.PublicIPSpec{ID: id, Identity: own, Labels: a.cluster})
			if err != nil {
				return result{}, err
			}
			return result{id: ip.ID, isReady: true}, nil
		}
	default:
		m.ensure = func(ctx context.Context, c *stackit.Client, id string) (result, error) {
			group, _, err := c.EnsureSecurityGroup(ctx, stackit.SecurityGroupSpec{ID: id, Name: a.name, Identity: own, Labels: a.cluster})
			if err != nil {
				return result{}, err
			}
			return result{id: group.ID, isReady: true}, nil
		}
	}
	if a.oneIn(3) {
		m.wait = nil
	}
	return m
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/stackit"
)

// A node is what the autoscaler wants.
type node struct {
	name, networkID, imageName string
	vCPUs, ramMiB              int
	zones                      []string
}

func (n *node) identity() stackit.Labels { return stackit.Labels{"autoscaler.example/node": n.name} }

// reconcile returns the node's server once that runs. Call it again after an error.
func (n *node) reconcile(ctx context.Context, client *stackit.Client) (*stackit.Server, error) {
	choices, err := n.choices(ctx, client)
	if err != nil {
		return nil, err
	}
	for next := 0; next < len(choices); {
		server, _, err := client.ProvisionServer(ctx, choices[next])
		taken := indexOf(choices, server)
		switch {
		case errors.Is(err, stackit.ErrSpecMismatch) && taken >= 0 && taken != next:
			// An earlier process has fallen back to another choice. That is no drift.
			next = taken
			continue
		case errors.Is(err, stackit.ErrSpecMismatch):
			err = client.TeardownServer(ctx, stackit.Teardown{ServerID: server.ID})
			next = 0
		case errors.Is(err, stackit.ErrNoCapacity) && !stackit.IsRetryable(err):
			err = n.removeFailedServer(ctx, client)
			next++
		default:
			return server, err
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w for %d vCPUs and %d MiB in %v", stackit.ErrNoCapacity, n.vCPUs, n.ramMiB, n.zones)
}

// indexOf returns the position of the choice with a server's type and zone, or -1.
func indexOf(choices []stackit.ServerSpec, server *stackit.Server) int {
	return slices.IndexFunc(choices, func(spec stackit.ServerSpec) bool {
		return server != nil && spec.MachineType == server.MachineType && spec.Zone == server.Zone
	})
}

// removeFailedServer spares any other, which a second process may have made meanwhile.
func (n *node) removeFailedServer(ctx context.Context, client *stackit.Client) error {
	server, err := client.FindServer(ctx, n.identity())
	if errors.Is(err, stackit.ErrServerNotFound) {
		return nil
	}
	if err != nil || server.Err() == nil {
		return err
	}
	return client.TeardownServer(ctx, stackit.Teardown{ServerID: server.ID})
}

// choices returns a spec for each type that fits in each zone, the smallest type first.
func (n *node) choices(ctx context.Context, client *stackit.Client) (specs []stackit.ServerSpec, _ error) {
	image, err := n.findImage(ctx, client)
	if err != nil {
		return nil, err
	}
	types, err := client.ListMachineTypes(ctx)
	if err != nil {
		return nil, err
	}
	types = slices.DeleteFunc(types, func(t *stackit.MachineType) bool { return !n.fits(t) })
	if len(types) == 0 {
		// This must not pass for drift, which would cost the node its server.
		return nil, fmt.Errorf("no machine type has %d vCPUs and %d MiB", n.vCPUs, n.ramMiB)
	}
	slices.SortStableFunc(types, func(a, b *stackit.MachineType) int {
		return cmp.Or(cmp.Compare(a.VCPUs, b.VCPUs), cmp.Compare(a.RAMMiB, b.RAMMiB))
	})
	for _, t := range types {
		for _, zone := range n.zones {
			specs = append(specs, stackit.ServerSpec{
				Name: n.name, Identity: n.identity(), NetworkID: n.networkID, ImageID: image.ID, MachineType: t.Name, Zone: zone,
			})
		}
	}
	return specs, nil
}

// fits leaves out types with a GPU, and those for ARM, whose family ends in r.
func (n *node) fits(t *stackit.MachineType) bool {
	isARM := strings.Contains(t.Name, "r.")
	return t.VCPUs >= n.vCPUs && t.RAMMiB >= n.ramMiB && t.GPUs == 0 && !isARM
}

// findImage returns the newest public image with the name. Another project can share one under any name.
func (n *node) findImage(ctx context.Context, client *stackit.Client) (*stackit.Image, error) {
	images, err := client.ListImages(ctx, stackit.Filter{Name: n.imageName})
	if err != nil {
		return nil, err
	}
	for _, image := range images {
		if image.Ready() && image.Scope == "public" && image.Architecture == "x86" {
			return image, nil
		}
	}
	return nil, fmt.Errorf("no public image for x86 is named %q", n.imageName)
}

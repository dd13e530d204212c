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

// A catalogue is what the cloud offers for a node at one time.
type catalogue struct {
	image *stackit.Image
	// types are ordered by size.
	types []*stackit.MachineType
}

// reconcile returns the node's server once that runs. Call it again after an error, with a back-off.
// A server that somebody has stopped is left alone, and is ErrNotReady.
func (n *node) reconcile(ctx context.Context, client *stackit.Client) (*stackit.Server, error) {
	offer, err := n.readCatalogue(ctx, client)
	if err != nil {
		return nil, err
	}
	choices := n.choices(offer)
	if len(choices) == 0 {
		return nil, fmt.Errorf("no machine type has %d vCPUs and %d MiB", n.vCPUs, n.ramMiB)
	}
	for _, spec := range choices {
		server, _, err := client.ProvisionServer(ctx, spec)
		if errors.Is(err, stackit.ErrSpecMismatch) {
			server, err = n.keepOrReplace(ctx, client, offer, server, spec)
		}
		if errors.Is(err, stackit.ErrServerFailed) {
			if err := n.removeFailedServer(ctx, client); err != nil {
				return nil, err
			}
		}
		isFull := errors.Is(err, stackit.ErrNoCapacity) && !stackit.IsRetryable(err)
		if !isFull {
			return server, err
		}
	}
	return nil, fmt.Errorf("%w for %d vCPUs and %d MiB in %v", stackit.ErrNoCapacity, n.vCPUs, n.ramMiB, n.zones)
}

// keepOrReplace handles a server that differs from spec. An earlier process may have fallen back to
// another type or zone, which is no drift. The old server goes before its replacement is asked for.
func (n *node) keepOrReplace(
	ctx context.Context, client *stackit.Client, offer catalogue, found *stackit.Server, spec stackit.ServerSpec,
) (*stackit.Server, error) {
	if n.accepts(offer, found) {
		fallback := spec
		fallback.ID = found.ID
		fallback.MachineType = found.MachineType
		fallback.Zone = found.Zone
		server, _, err := client.ProvisionServer(ctx, fallback)
		if !errors.Is(err, stackit.ErrSpecMismatch) && !errors.Is(err, stackit.ErrServerFailed) {
			return server, err
		}
	}
	if err := client.TeardownServer(ctx, stackit.Teardown{ServerID: found.ID}); err != nil {
		return nil, err
	}
	server, _, err := client.ProvisionServer(ctx, spec)
	return server, err
}

// accepts reports whether a server's zone and type will do. A type that is no longer listed cannot
// be judged, so its server is spared.
func (n *node) accepts(offer catalogue, server *stackit.Server) bool {
	isUnfit := slices.ContainsFunc(offer.types, func(t *stackit.MachineType) bool {
		return t.Name == server.MachineType && !n.fits(t, offer.image)
	})
	return !isUnfit && slices.Contains(n.zones, server.Zone)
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

func (n *node) readCatalogue(ctx context.Context, client *stackit.Client) (catalogue, error) {
	image, err := n.findImage(ctx, client)
	if err != nil {
		return catalogue{}, err
	}
	types, err := client.ListMachineTypes(ctx)
	if err != nil {
		return catalogue{}, err
	}
	slices.SortStableFunc(types, func(a, b *stackit.MachineType) int {
		return cmp.Or(cmp.Compare(a.VCPUs, b.VCPUs), cmp.Compare(a.RAMMiB, b.RAMMiB))
	})
	return catalogue{image: image, types: types}, nil
}

const usualDiskGB = 20

// choices returns a spec for each type that fits in each zone, the smallest type first.
func (n *node) choices(offer catalogue) (specs []stackit.ServerSpec) {
	for _, t := range offer.types {
		if !n.fits(t, offer.image) {
			continue
		}
		for _, zone := range n.zones {
			specs = append(specs, stackit.ServerSpec{
				Name: n.name, Identity: n.identity(), NetworkID: n.networkID, MachineType: t.Name, Zone: zone,
				ImageID: offer.image.ID, BootVolume: stackit.BootVolume{SizeGB: max(usualDiskGB, offer.image.MinDiskGB)},
			})
		}
	}
	return specs
}

// fits leaves out types with a GPU, and those for ARM, whose family ends in r.
func (n *node) fits(t *stackit.MachineType, image *stackit.Image) bool {
	isARM := strings.Contains(t.Name, "r.")
	return t.VCPUs >= n.vCPUs && t.RAMMiB >= max(n.ramMiB, image.MinRAMMiB) && t.GPUs == 0 && !isARM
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

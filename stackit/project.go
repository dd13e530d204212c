package stackit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Zone is an availability zone.
type Zone struct {
	// Name is such as "eu01-1".
	Name string
	// Metro marks a zone that spans the region's others. It costs more, and is where a
	// server goes if its spec names no zone and no volume.
	Metro bool
}

// ListZones returns the region's availability zones, ordered by name.
func (c *Client) ListZones(ctx context.Context) (_ []Zone, err error) {
	ctx, end := c.observers.begin(ctx, "ListZones", "")
	defer end(&err)
	names, err := c.iaas.ListZones(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	zones := make([]Zone, len(names))
	for i, name := range names {
		zones[i] = Zone{Name: name, Metro: strings.HasSuffix(name, "-m")}
	}
	return zones, nil
}

// A Quota is a limit, and how much of it is used.
type Quota struct {
	// Limit is negative if there is none.
	Limit int
	// Used is in the same unit as Limit.
	Used int
}

// Quotas are the project's limits in the region.
type Quotas struct {
	// VCPUs counts the virtual CPUs of all servers.
	VCPUs Quota
	// RAMMiB is the memory of all servers.
	RAMMiB Quota
	// Volumes counts volumes, boot volumes included.
	Volumes Quota
	// VolumeGB is the size of all volumes.
	VolumeGB       Quota
	Networks       Quota
	NICs           Quota
	PublicIPs      Quota
	SecurityGroups Quota
	// SecurityGroupRules counts the rules of all security groups.
	SecurityGroupRules Quota
	// LoadBalancers counts load balancers. It is zero if that service is not enabled, as
	// it may not be before the project's first load balancer, and if the role may not read it.
	LoadBalancers Quota
}

// GetQuotas returns the project's limits and their use.
func (c *Client) GetQuotas(ctx context.Context) (_ *Quotas, err error) {
	ctx, end := c.observers.begin(ctx, "GetQuotas", "")
	defer end(&err)
	w, err := c.iaas.GetQuotas(ctx)
	if err != nil {
		return nil, err
	}
	balancers, _, err := engine.IfAllowed(ctx, func(ctx context.Context) (Quota, error) {
		limit, used, err := c.nlb.GetQuota(ctx)
		return Quota{Limit: limit, Used: used}, err
	})
	if err != nil && !errors.Is(err, transport.ErrNotEnabled) {
		return nil, err
	}
	return &Quotas{
		VCPUs: Quota(w.VCPUs), RAMMiB: Quota(w.RAM), Volumes: Quota(w.Volumes), VolumeGB: Quota(w.Gigabytes),
		Networks: Quota(w.Networks), NICs: Quota(w.NICs), PublicIPs: Quota(w.PublicIPs),
		SecurityGroups: Quota(w.SecurityGroups), SecurityGroupRules: Quota(w.SecurityGroupRules),
		LoadBalancers: balancers,
	}, nil
}

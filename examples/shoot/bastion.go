package main

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

// bastionLabels are on the bastion's server, security group and public IP.
var bastionLabels = stackit.Labels{"kubernetes.io/cluster": shoot, "kubernetes.io/bastion": "ssh"}

// switchOffBastion is one reconcile of a Bastion that is being deleted. It does not wait. The
// bastion's rule in the node group goes with the group that it names.
func switchOffBastion(ctx context.Context, c *stackit.Client) (done bool, _ error) {
	progress, err := c.AdvanceSweep(ctx, stackit.SweepSpec{
		Labels: bastionLabels,
		Kinds:  []stackit.ResourceKind{stackit.KindServer, stackit.KindPublicIP, stackit.KindSecurityGroup},
	})
	return progress.Done, err
}

// removeBastion stands in for the work queue, which repeats the reconcile until it is done.
func removeBastion(ctx context.Context, c *stackit.Client) error {
	for {
		done, err := switchOffBastion(ctx, c)
		if done || err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

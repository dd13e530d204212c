// Cluster builds the machines of a Kubernetes cluster, shows that doing so again
// writes nothing, replaces a control-plane node, and tears everything down. The
// calls that do it are in ../internal/demo/cluster.go.
//
// It runs on the fake, or with -real on the project in the environment.
package main

import (
	"context"
	"slices"

	"github.com/stackit-machinery/machinery/examples/internal/demo"
)

func main() { demo.Main(run) }

func run(ctx context.Context, d *demo.Demo) error {
	cluster := &demo.Cluster{
		Demo:         d,
		ControlPlane: []string{"control-0", "control-1", "control-2"},
		Workers:      []string{"worker-0", "worker-1"},
	}
	return d.Steps(ctx,
		demo.Step{Title: "Build the cluster", Run: cluster.Reconcile},
		demo.Step{Title: "Build it again", Run: cluster.Reconcile},
		demo.Step{Title: "Replace control-0", Run: func(ctx context.Context) error {
			// The new node joins before the old one goes.
			cluster.ControlPlane = append(cluster.ControlPlane, "control-3")
			if err := cluster.Reconcile(ctx); err != nil {
				return err
			}
			cluster.ControlPlane = cluster.ControlPlane[1:]
			if err := cluster.Remove(ctx, "control-0"); err != nil {
				return err
			}
			return cluster.PrintPool(ctx)
		}},
		demo.Step{Title: "Tear it down", Run: func(ctx context.Context) error {
			if err := cluster.Remove(ctx, slices.Concat(cluster.ControlPlane, cluster.Workers)...); err != nil {
				return err
			}
			return cluster.Sweep(ctx)
		}},
	)
}

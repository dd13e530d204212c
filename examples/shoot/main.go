// Shoot takes over a Gardener shoot from the extension and the cloud controller manager: it adopts
// their network, node group, key pair and two Service balancers without a write, changes a Service's
// ports, switches a bastion off, and removes everything. The calls that do it are in shoot.go,
// service.go and bastion.go.
//
// It runs on the fake only.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func main() {
	if err := run(context.Background(), fake.New(fake.Options{Speed: 100}), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func services() (web, dns service) {
	return service{
			balancer:      webBalancer,
			ports:         []servicePort{{name: "main", protocol: stackit.ListenerTCP, port: 80, nodePort: 30080}},
			pushesMetrics: true,
		},
		service{
			balancer:      dnsBalancer,
			ports:         []servicePort{{name: "main", protocol: stackit.ListenerUDP, port: 53, nodePort: 30053}},
			pushesMetrics: false,
		}
}

func reconcile(ctx context.Context, c *stackit.Client, web, dns service) error {
	network, err := ensureInfrastructure(ctx, c)
	if err != nil {
		return err
	}
	return errors.Join(web.ensure(ctx, c, network.ID), dns.ensure(ctx, c, network.ID))
}

func removeAll(ctx context.Context, c *stackit.Client, web, dns service) error {
	if err := errors.Join(web.finalize(ctx, c), dns.finalize(ctx, c)); err != nil {
		return err
	}
	return removeInfrastructure(ctx, c)
}

func run(ctx context.Context, cloud *fake.Cloud, out io.Writer) error {
	if err := seed(ctx, cloud); err != nil {
		return err
	}
	if err := seedBastion(ctx, cloud); err != nil {
		return err
	}
	c := cloud.Client()
	web, dns := services()
	for _, step := range []struct {
		title string
		run   func() error
	}{
		{"Adopt the shoot", func() error { return reconcile(ctx, c, web, dns) }},
		{"Move the web Service to other ports", func() error {
			web.ports = []servicePort{{name: "http", protocol: stackit.ListenerTCP, port: 8080, nodePort: 31080}, {name: "https", protocol: stackit.ListenerTCP, port: 443, nodePort: 31443}}
			return reconcile(ctx, c, web, dns)
		}},
		{"Reconcile again", func() error { return reconcile(ctx, c, web, dns) }},
		{"Switch the bastion off", func() error { return removeBastion(ctx, c) }},
		{"Remove everything", func() error { return removeAll(ctx, c, web, dns) }},
	} {
		cloud.ClearCalls()
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.title, err)
		}
		fmt.Fprintf(out, "%s: %d writes\n", step.title, len(cloud.Writes()))
	}
	return nil
}

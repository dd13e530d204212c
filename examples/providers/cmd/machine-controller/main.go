// Command machine-controller is MCM's machine controller with the STACKIT driver.
// It takes MCM's flags, and its endpoints from [stackit.ConfigFromEnv].
package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/app"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/app/options"
	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/stackit"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "machine-controller:", err)
		os.Exit(1)
	}
}

func run() error {
	server := options.NewMCServer()
	server.AddFlags(pflag.CommandLine)
	pflag.Parse()
	logs.InitLogs()
	defer logs.FlushLogs()

	config, err := stackit.ConfigFromEnv()
	if err != nil {
		return err
	}
	config.UserAgent = "machinery-example-mcm"
	config.Logger = slog.New(logr.ToSlogHandler(klog.Background()))
	return app.Run(server, mcm.NewDriver(&stackit.ClientCache{Base: config}))
}

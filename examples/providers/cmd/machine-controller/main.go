// Command machine-controller is MCM's machine controller with the STACKIT driver.
// It takes MCM's flags, and its endpoints from [stackit.ConfigFromEnv]. MCM's
// /metrics also serves those of the library.
package main

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	_ "github.com/gardener/machine-controller-manager/pkg/util/client/metrics/prometheus" // Registers its metrics.
	"github.com/gardener/machine-controller-manager/pkg/util/provider/app"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/app/options"
	_ "github.com/gardener/machine-controller-manager/pkg/util/reflector/prometheus" // Registers its metrics.
	_ "github.com/gardener/machine-controller-manager/pkg/util/workqueue/prometheus" // Registers its metrics.
	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/stackit"
	"github.com/stackit-machinery/machinery/stackit/metrics"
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
	poll := pflag.Duration("stackit-poll-interval", 5*time.Second, "The pause between two reads of a server that is booting or being deleted.")
	flag.InitFlags()
	logs.InitLogs()
	defer logs.FlushLogs()

	config, err := stackit.ConfigFromEnv()
	if err != nil {
		return err
	}
	if config.Observer, err = metrics.NewObserver(prometheus.DefaultRegisterer); err != nil {
		return err
	}
	config.UserAgent, config.PollInterval = "machinery-example-mcm", *poll
	config.Logger = slog.New(logr.ToSlogHandler(klog.Background()))
	driver := mcm.NewDriver(&stackit.ClientCache{Base: config})
	driver.FailedBootPause = server.ResourceExhaustedRetry.Duration
	return app.Run(server, driver)
}

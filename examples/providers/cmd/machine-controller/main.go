// Command machine-controller is MCM's machine controller with the STACKIT driver.
// It takes MCM's flags, and its endpoints from [stackit.ConfigFromEnv]. MCM's
// /metrics also serves those of the library.
//
// With --stackit-read-only, or STACKIT_READ_ONLY, it runs no controller. It makes one
// [mcm.Shadow] run, and exits with status 1 if the driver would change anything.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	_ "github.com/gardener/machine-controller-manager/pkg/util/client/metrics/prometheus" // Registers its metrics.
	"github.com/gardener/machine-controller-manager/pkg/util/provider/app"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/app/options"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	_ "github.com/gardener/machine-controller-manager/pkg/util/reflector/prometheus" // Registers its metrics.
	_ "github.com/gardener/machine-controller-manager/pkg/util/workqueue/prometheus" // Registers its metrics.
	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	readOnly := pflag.Bool("stackit-read-only", false, "Write nothing. Print what the driver would change, and exit.")
	flag.InitFlags()
	logs.InitLogs()
	defer logs.FlushLogs()

	config, err := stackit.ConfigFromEnv()
	if err != nil {
		return err
	}
	config.Observer, err = metrics.NewObserver(prometheus.DefaultRegisterer)
	if err != nil {
		return err
	}
	config.UserAgent = "machinery-example-mcm"
	config.PollInterval = *poll
	config.Logger = slog.New(logr.ToSlogHandler(klog.Background()))
	if *readOnly || config.ReadOnly {
		return shadow(cmp.Or(server.ControlKubeconfig, server.TargetKubeconfig), server.Namespace, config)
	}
	driver := mcm.NewDriver(&stackit.ClientCache{Base: config})
	// MCM takes zero for its default.
	driver.FailedBootPause = cmp.Or(server.ResourceExhaustedRetry.Duration, time.Duration(machineutils.LongRetry))
	return app.Run(server, driver)
}

func shadow(kubeconfig, namespace string, config stackit.Config) error {
	if kubeconfig == "inClusterConfig" { // MCM's word for none.
		kubeconfig = ""
	}
	restConfig, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	kube, err := client.New(restConfig, client.Options{})
	if err != nil {
		return err
	}
	if err := v1alpha1.AddToScheme(kube.Scheme()); err != nil {
		return err
	}
	checked, err := mcm.Shadow(context.Background(), kube, namespace, config)
	if err == nil {
		fmt.Printf("%d machines checked; the driver would change nothing\n", checked)
	}
	return err
}

// Package e2e runs both providers under their real controllers, against a real
// kube-apiserver and the fake cloud. Start it with ../e2e.sh.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// workDirEnv names the directory that holds the kubeconfig and the controller's
// binary. It is set only in the process that runs the tests.
const workDirEnv = "MACHINERY_E2E_WORK_DIR"

func workFile(name string) string { return filepath.Join(os.Getenv(workDirEnv), name) }

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	if os.Getenv(providerNamespaceEnv) != "" {
		fmt.Fprintln(os.Stderr, "the provider has ended:", runCAPIProvider())
		os.Exit(1)
	}
	if os.Getenv(workDirEnv) != "" {
		os.Exit(m.Run())
	}
	if err := supervise(); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

// supervise starts the API server and runs the tests in a second process. A panic
// or a timeout skips a test's clean-up, and this way still leaves nothing running.
func supervise() (err error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return errors.New("KUBEBUILDER_ASSETS is not set: run e2e.sh, which gets kube-apiserver and etcd")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()

	dir, err := os.MkdirTemp("", "machinery-e2e-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if _, err := goCommand(ctx, "build", "-o", dir, "../cmd/machine-controller"); err != nil {
		return err
	}

	env, err := controlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()
	if _, err := env.Start(); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "kubeconfig"), env.KubeConfig, 0o600); err != nil {
		return err
	}
	return runTests(ctx, dir)
}

func controlPlane(ctx context.Context) (*envtest.Environment, error) {
	// With USE_EXISTING_CLUSTER set, envtest would use the developer's own cluster.
	env := &envtest.Environment{UseExistingCluster: new(false), ErrorIfCRDPathMissing: true, CRDDirectoryPaths: []string{"../capi/crds"}}
	for module, crds := range map[string]string{
		"github.com/gardener/machine-controller-manager": "kubernetes/crds",
		"sigs.k8s.io/cluster-api":                        "core/config/crd/bases",
	} {
		dir, err := goCommand(ctx, "list", "-m", "-f", "{{.Dir}}", module)
		if err != nil {
			return nil, err
		}
		env.CRDDirectoryPaths = append(env.CRDDirectoryPaths, filepath.Join(dir, crds))
	}
	env.ControlPlaneStartTimeout, env.ControlPlaneStopTimeout, env.CRDInstallOptions.MaxTime = patience, patience, patience
	return env, nil
}

// runTests runs this binary again in a process group of its own, which the
// controllers that it starts inherit, and ends the group.
func runTests(ctx context.Context, dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	tests := exec.CommandContext(ctx, self, os.Args[1:]...)
	tests.Env = append(os.Environ(), workDirEnv+"="+dir, "TMPDIR="+dir)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := tests.Start(); err != nil {
		return err
	}
	err = tests.Wait()
	if killErr := syscall.Kill(-tests.Process.Pid, syscall.SIGKILL); !errors.Is(killErr, syscall.ESRCH) {
		err = errors.Join(err, killErr)
	}
	return err
}

func goCommand(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}

package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

// asCommand makes the test binary act as stackit-fake.
const asCommand = "STACKIT_FAKE_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// evaluate returns the STACKIT variables that a shell has after running script.
func evaluate(t *testing.T, script []byte) map[string]string {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh", "-c", string(script)+"env")
	shell.Env = []string{"PATH=" + os.Getenv("PATH")}
	out, err := shell.Output()
	require.NoError(t, err)
	env := map[string]string{}
	for line := range strings.Lines(string(out)) {
		if name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); strings.HasPrefix(name, "STACKIT_") {
			env[name] = value
		}
	}
	return env
}

func TestServesAClientAndEndsOnSIGTERM(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs a POSIX shell and signals")
	}
	dir := t.TempDir()
	keyFile, envFile := filepath.Join(dir, "it's a key.json"), filepath.Join(dir, "env")
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-key-file", keyFile, "-env-file", envFile)
	cmd.Env, cmd.Stderr = []string{asCommand + "=1"}, &log
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	script, err := io.ReadAll(stdout)
	require.NoError(t, err)
	written, err := os.ReadFile(envFile)
	require.NoError(t, err)
	assert.Equal(t, string(script), string(written))
	env := evaluate(t, script)
	require.Regexp(t, `^http://127\.0\.0\.1:\d+$`, env["STACKIT_FAKE_URL"])

	key, err := os.ReadFile(env["STACKIT_SERVICE_ACCOUNT_KEY_PATH"])
	require.NoError(t, err)
	assert.Contains(t, string(key), `"tokenEndpoint": "`+env["STACKIT_TOKEN_BASEURL"])
	cfg := stackit.Config{
		ProjectID: env["STACKIT_PROJECT_ID"], Region: env["STACKIT_REGION"], ServiceAccountKey: key,
		Endpoints: stackit.Endpoints{
			IaaS: env["STACKIT_IAAS_ENDPOINT"], LoadBalancer: env["STACKIT_LOADBALANCER_ENDPOINT"], Token: env["STACKIT_TOKEN_BASEURL"],
		},
		Transport: &http.Transport{DisableKeepAlives: true},
	}
	assert.NoError(t, createServer(t.Context(), cfg, env))
	cfg.NoAuth = true
	assert.ErrorIs(t, createServer(t.Context(), cfg, env), stackit.ErrUnauthenticated)

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait(), log.String())
	assert.NoFileExists(t, keyFile)
	assert.NoFileExists(t, envFile)
	assert.Regexp(t, `op=CreateServer .* status=201`, log.String())
	assert.NotContains(t, log.String(), "eyJ", "no token is logged")
}

func createServer(ctx context.Context, cfg stackit.Config, env map[string]string) error {
	client, err := stackit.New(cfg)
	if err != nil {
		return err
	}
	identity := stackit.Labels{"test": "served"}
	network, _, err := client.EnsureNetwork(ctx, stackit.NetworkSpec{Name: "net", Identity: identity})
	if err != nil {
		return err
	}
	_, _, err = client.EnsureServer(ctx, stackit.ServerSpec{
		Name: "node", Identity: identity, NetworkID: network.ID,
		ImageID: env["STACKIT_IMAGE_ID"], MachineType: env["STACKIT_MACHINE_TYPE"], Zone: env["STACKIT_ZONE"],
	})
	return err
}

func TestFlags(t *testing.T) {
	set, err := parseFlags([]string{"-seed=7", "-no-auth", "-profile=realistic"}, io.Discard)
	require.NoError(t, err)
	options := config{}.options(set.overrides)
	assert.EqualValues(t, 7, options.Seed)
	assert.False(t, options.RequireAuth)
	assert.Positive(t, options.BootTime)

	for arg, want := range map[string]string{
		"-profile=slow": "instant or realistic", "serve": `unexpected argument "serve"`,
		"-speed=0": "above zero", "-speed=-1": "above zero", "-speed=NaN": "above zero", "-speed=Inf": "above zero", "-speed=fast": "above zero",
	} {
		var stderr strings.Builder
		_, err := parseFlags([]string{arg}, &stderr)
		assert.Error(t, err)
		assert.Contains(t, stderr.String(), want)
	}
}

func TestAFailedStartLeavesNoKey(t *testing.T) {
	dir := t.TempDir()
	_, stdout := io.Pipe()
	err := run(t.Context(), settings{addr: "127.0.0.1:0", keyFile: filepath.Join(dir, "key"), envFile: dir}, stdout, io.Discard)
	assert.ErrorContains(t, err, "is not a regular file")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

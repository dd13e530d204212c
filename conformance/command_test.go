package conformance

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
)

// These tests run this test binary with -real, against a fake on loopback, for
// what only a process shows: its selection of cases, its signals and its status.

type command struct {
	*exec.Cmd
	output *strings.Builder
}

// realCommand has no settings at all for a nil cloud.
func realCommand(t *testing.T, cloud *fake.Cloud, args ...string) command {
	c := command{exec.CommandContext(t.Context(), os.Args[0], append([]string{"-real", "-test.v"}, args...)...), &strings.Builder{}}
	c.Stdout, c.Stderr = c.output, c.output
	c.Env = []string{"HOME=" + t.TempDir()}
	if cloud != nil {
		server := httptest.NewServer(cloud)
		t.Cleanup(server.Close)
		config := cloud.Config()
		c.Env = append(c.Env,
			"STACKIT_PROJECT_ID="+config.ProjectID, "STACKIT_REGION="+config.Region, "STACKIT_NO_AUTH=true",
			"STACKIT_IAAS_ENDPOINT="+server.URL, "STACKIT_LOADBALANCER_ENDPOINT="+server.URL,
			"STACKIT_IMAGE_ID="+fake.ImageID, "STACKIT_MACHINE_TYPE="+fake.MachineType, "STACKIT_ZONE="+config.Region+"-1")
	}
	return c
}

func TestCommandRunsOnlyTheSelectedCaseAndReports(t *testing.T) {
	cloud, file := fake.New(fake.Options{}), filepath.Join(t.TempDir(), "report.json")
	c := realCommand(t, cloud, "-test.run=TestReal/group/life", "-report", file)
	require.NoError(t, c.Run(), c.output)
	assert.Contains(t, c.output.String(), "--- PASS: TestReal/group/life")
	for _, call := range cloud.Writes() {
		assert.Contains(t, call.Path, "/security-groups")
	}

	var report runResult
	require.NoError(t, json.Unmarshal(must(os.ReadFile(file)), &report))
	assert.Equal(t, []result{{Name: "group/life", Verdict: passed}}, report.Cases)
}

func TestCommandIsNeverGreenWithoutAPass(t *testing.T) {
	refusing := fake.New(fake.Options{})
	refusing.Inject(fake.Fault{Op: fake.OpCreateSecurityGroup, Effect: fake.APIError(http.StatusForbidden, "")})
	for want, c := range map[string]command{
		"STACKIT_ZONE is not set":       realCommand(t, nil),
		"left out TestReal":             realCommand(t, refusing, "-test.run=TestCaseNames"),
		"no case ran":                   realCommand(t, refusing, "-test.run=TestReal/fault"),
		"raise -timeout":                realCommand(t, refusing, "-test.timeout=1m"),
		"--- FAIL: TestReal/group/life": realCommand(t, refusing, "-test.run=TestReal/group/life"),
	} {
		assert.Error(t, c.Run(), c.output)
		assert.Contains(t, c.output.String(), want)
	}
}

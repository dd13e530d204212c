package main

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// The README's program and its test take the place of main.go and main_test.go, and this package's tests run again.
func TestTheREADMEsCodeWorks(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	files := []string{"main.go", "main_test.go"}
	blocks := strings.Split(string(readme), "```go\n")[1:]
	require.Len(t, blocks, len(files))

	dir := t.TempDir()
	replacements := map[string]string{}
	for i, name := range files {
		code, _, _ := strings.Cut(blocks[i], "```")
		replacements[name] = filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(replacements[name], []byte(code), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	require.NoError(t, err)
	overlayFile := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))

	out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlayFile, "-skip", t.Name()).CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestTwoRunsOfTheProgramMakeOneServer(t *testing.T) {
	cloud := fake.New(fake.Options{})
	api := httptest.NewServer(cloud)
	defer api.Close()
	for name, value := range map[string]string{
		"STACKIT_PROJECT_ID": cloud.Config().ProjectID, "STACKIT_REGION": cloud.Config().Region,
		"STACKIT_IAAS_ENDPOINT": api.URL, "STACKIT_LOADBALANCER_ENDPOINT": api.URL,
		"STACKIT_NO_AUTH": "true", "STACKIT_READ_ONLY": "false",
		"IMAGE_ID": fake.ImageID, "NETWORK_ID": cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
	} {
		t.Setenv(name, value)
	}
	main()
	main()
	assert.Len(t, cloud.Servers(), 1)
}

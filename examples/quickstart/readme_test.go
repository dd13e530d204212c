package main

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestTheREADMEShowsTheseFiles(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	for _, name := range []string{"main.go", "main_test.go"} {
		file, err := os.ReadFile(name)
		require.NoError(t, err)
		_, code, _ := strings.Cut(string(file), "package main")
		assert.Contains(t, string(readme), "```go\npackage main"+code+"```", name)
	}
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

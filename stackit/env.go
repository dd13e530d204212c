package stackit

import (
	"os"
	"strconv"

	"github.com/stackit-machinery/machinery/internal/pasted"
)

// ConfigFromEnv returns a Config with these variables read, and no credentials:
// the caller adds a Secret's key, or sets DefaultCredentials.
//
//	STACKIT_PROJECT_ID             ProjectID
//	STACKIT_REGION                 Region
//	STACKIT_IAAS_ENDPOINT          Endpoints.IaaS
//	STACKIT_LOADBALANCER_ENDPOINT  Endpoints.LoadBalancer
//	STACKIT_TOKEN_BASEURL          Endpoints.Token
//	STACKIT_NO_AUTH                NoAuth ("true" or "false")
//
// A variable may be unset. A malformed one is [ErrInvalid], by name.
func ConfigFromEnv() (Config, error) {
	var k check
	config := readEnv(&k)
	return config, newError("ConfigFromEnv", "", k.err())
}

// NewFromEnv returns a Client for [ConfigFromEnv] with DefaultCredentials. The
// project and the region must be set.
func NewFromEnv() (*Client, error) {
	var k check
	config := readEnv(&k)
	if config.ProjectID == "" {
		k.add(envProjectID, "is required")
	}
	if config.Region == "" {
		k.add(envRegion, "is required")
	}
	if err := k.err(); err != nil {
		return nil, newError("NewFromEnv", "", err)
	}
	config.DefaultCredentials = true
	return New(config)
}

const (
	envProjectID = "STACKIT_PROJECT_ID"
	envRegion    = "STACKIT_REGION"
	envNoAuth    = "STACKIT_NO_AUTH"
)

func readEnv(k *check) Config {
	read := func(name string, checked func(field, value string) string) string {
		if value := pasted.Clean(os.Getenv(name)); value != "" {
			return checked(name, value)
		}
		return ""
	}
	config := Config{
		ProjectID: read(envProjectID, k.projectID),
		Region:    read(envRegion, k.region),
		Endpoints: Endpoints{
			IaaS:         read("STACKIT_IAAS_ENDPOINT", k.baseURL),
			LoadBalancer: read("STACKIT_LOADBALANCER_ENDPOINT", k.baseURL),
			Token:        read("STACKIT_TOKEN_BASEURL", k.url),
		},
	}
	if value := pasted.Clean(os.Getenv(envNoAuth)); value != "" {
		var err error
		if config.NoAuth, err = strconv.ParseBool(value); err != nil {
			k.add(envNoAuth, `must be "true" or "false"`)
		}
	}
	return config
}

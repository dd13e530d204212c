package stackit

import (
	"cmp"
	"os"
	"strconv"

	"github.com/stackit-machinery/machinery/internal/base/trim"
	"github.com/stackit-machinery/machinery/internal/client/check"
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
//	STACKIT_READ_ONLY              ReadOnly ("true" or "false")
//
// A variable may be unset. A malformed one is [ErrInvalid], and the message names it.
func ConfigFromEnv() (Config, error) {
	var in check.Input
	config := readEnv(&in)
	return config, newError("ConfigFromEnv", "", in.Err())
}

// NewFromEnv returns a Client for [ConfigFromEnv] with DefaultCredentials. The
// project and the region must be set.
func NewFromEnv() (*Client, error) {
	var in check.Input
	config := readEnv(&in)
	if config.ProjectID == "" {
		in.Fail(envProjectID, "is required")
	}
	if config.Region == "" {
		in.Fail(envRegion, "is required")
	}
	if err := in.Err(); err != nil {
		return nil, newError("NewFromEnv", "", err)
	}
	config.DefaultCredentials = true
	return New(config)
}

const (
	envProjectID = "STACKIT_PROJECT_ID"
	envRegion    = "STACKIT_REGION"
)

func readEnv(in *check.Input) Config {
	read := func(name string, checked func(in *check.Input, field, value string) string) string {
		value := trim.Text(os.Getenv(name))
		if value != "" {
			return checked(in, name, value)
		}
		return ""
	}
	readBool := func(name string) bool {
		value, err := strconv.ParseBool(cmp.Or(trim.Text(os.Getenv(name)), "false"))
		if err != nil {
			in.Fail(name, `must be "true" or "false"`)
		}
		return value
	}
	return Config{
		ProjectID: read(envProjectID, (*check.Input).ProjectID),
		Region:    read(envRegion, (*check.Input).Region),
		Endpoints: Endpoints{
			IaaS:         read("STACKIT_IAAS_ENDPOINT", checkBaseURL),
			LoadBalancer: read("STACKIT_LOADBALANCER_ENDPOINT", checkBaseURL),
			Token:        read("STACKIT_TOKEN_BASEURL", checkURL),
		},
		NoAuth:   readBool("STACKIT_NO_AUTH"),
		ReadOnly: readBool("STACKIT_READ_ONLY"),
	}
}

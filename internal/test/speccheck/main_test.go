package speccheck

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

var stackitAPI *api

func TestMain(m *testing.M) {
	var err error
	if stackitAPI, err = loadFromEnv(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\nSTACKIT_API_SPECS must name a clone of github.com/stackitcloud/stackit-api-specifications\n", err)
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func loadFromEnv() (*api, error) {
	dir := os.Getenv("STACKIT_API_SPECS")
	if dir == "" {
		return nil, errors.New("STACKIT_API_SPECS is not set")
	}
	return load(dir)
}

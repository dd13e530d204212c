package main

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
)

func TestReportReplacesTheFilesBehaviourAndKeepsItsLimits(t *testing.T) {
	report := "-profile=" + writeConfig(t, "\ufeff"+`{"version":2,"run":"r","timings":{"bootTime":"9s"},"readings":{"poolWriteKeepsVersion":true}}`)
	file := v1(`"seed":3,"speed":4,"quotas":{"vcpu":8},"zoneCapacity":{"eu01-1":1},"catalogue":{"keyPairs":[]},
		"requestsPerSecond":5,"requestBurst":6,"unfilledNICs":true,"assumptions":{"quotaStatus":409},
		"timings":{"bootTime":"1s","listLag":"2s","tokenLifetime":"7s"}`)

	want := fake.Realistic()
	want.BootTime, want.Assume.PoolWriteKeepsVersion = 9*time.Second, true
	want.Seed, want.Speed, want.RequireAuth, want.TokenLifetime = 3, 4, true, 7*time.Second
	want.Quotas, want.ZoneCapacity = map[fake.Quota]int{fake.QuotaVCPUs: 8}, map[string]int{"eu01-1": 1}
	want.Catalogue.KeyPairs, want.RequestsPerSecond, want.RequestBurst = []string{}, 5, 6
	assert.Equal(t, want, optionsOf(t, file, "-profile=instant", report))
	assert.Equal(t, optionsOf(t, file, "-profile=instant"), optionsOf(t, file, report, "-profile=instant"))
}

func TestBadReportIsRefusedWithItsPath(t *testing.T) {
	for path, want := range map[string]string{
		writeConfig(t, `{"version":3}`): "format version 3",
		"example.json":                  "not a conformance report",
		"absent.json":                   "or the path of a conformance report",
	} {
		_, err := parseFlags([]string{"-profile", path}, io.Discard)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
}

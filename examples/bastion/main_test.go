package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/examples/internal/demo"
	"github.com/stackit-machinery/machinery/fake"
)

func TestTheBastionConvergesRevokesAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Realistic())
		empty := cloud.Dump()
		var out strings.Builder
		require.NoError(t, demo.Run(t.Context(), demo.OnFake(cloud), &out, run))
		assert.Regexp(t, `Build it again\n(  unchanged .*\n){6}  writes: 0\n`, out.String())
		assert.Regexp(t, `updated +its rules, open to \[192.0.2.0/24\]\n(  unchanged .*\n)+  writes: 1\n`, out.String())
		assert.Equal(t, empty, cloud.Dump())
	})
}

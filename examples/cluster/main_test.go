package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/examples/internal/demo"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestTheClusterConvergesRollsAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := fake.Realistic()
		opts.LoadBalancerServiceOnDemand = true
		cloud := fake.New(opts)
		empty := cloud.Dump()
		var out strings.Builder
		require.NoError(t, demo.Run(t.Context(), demo.OnFake(cloud), &out, run))
		assert.Regexp(t, `Build it again\n(  unchanged .*\n){8}  writes: 0\n`, out.String())
		assert.Regexp(t, `the pool is now \[\{control-1 \S+\} \{control-2 \S+\} \{control-3 \S+\}\]`, out.String())
		assert.Len(t, cloud.Calls(fake.OpUpdateNic), 6, "each server got its allowed addresses")
		assert.Equal(t, empty, cloud.Dump())
	})
}

func TestAFailureIsCleanedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Realistic())
		empty := cloud.Dump()
		cloud.SetQuota(fake.QuotaVCPUs, 8)
		assert.ErrorIs(t, demo.Run(t.Context(), demo.OnFake(cloud), io.Discard, run), stackit.ErrQuotaExceeded)
		assert.Equal(t, empty, cloud.Dump())
	})
}

func TestAnInterruptDuringACreateIsCleanedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := fake.Realistic()
		opts.ListLag = time.Minute
		cloud := fake.New(opts)
		empty := cloud.Dump()
		cloud.Inject(fake.Fault{Op: fake.OpCreateServer, AfterCommit: true, Effect: fake.Delay(time.Hour)})
		ctx, interrupt := context.WithCancel(t.Context())
		cloud.BeforeCall(func(call fake.Call) {
			if call.Op == fake.OpCreateServer {
				time.AfterFunc(time.Second, interrupt)
			}
		})
		assert.ErrorIs(t, demo.Run(ctx, demo.OnFake(cloud), io.Discard, run), context.Canceled)
		assert.Equal(t, empty, cloud.Dump())
	})
}

package conformance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestRefusedDeletesKeepTheLimits(t *testing.T) {
	for _, op := range []fake.Op{fake.OpDeleteServer, fake.OpDeleteLoadBalancer} {
		t.Run(string(op), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend, cloud := asReal(fake.Realistic())
				before, peaks := countResources(cloud), watchPeaks(cloud)
				cloud.Inject(refuse(op, "no"))
				out := execute(t.Context(), backend, allCases(), time.Time{}, io.Discard)

				assert.ErrorContains(t, out.err, "a clean-up failed")
				assert.ErrorContains(t, out.err, sweepCommand(out.Run))
				assert.LessOrEqual(t, peaks[stackit.KindServer], maxServers)
				assert.LessOrEqual(t, peaks[stackit.KindLoadBalancer], maxBalancers)
				deletable := map[fake.Op]stackit.ResourceKind{fake.OpDeleteServer: stackit.KindLoadBalancer, fake.OpDeleteLoadBalancer: stackit.KindServer}[op]
				assert.Equal(t, before[deletable], countResources(cloud)[deletable], "each %s is deleted", deletable)
			})
		})
	}
}

func TestNothingIsCreatedAfterAFailedCleanUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, cloud := asReal(fake.Options{})
		cloud.Inject(refuse(fake.OpDeleteVolume, "no"))
		later := func(create func(*scope)) testCase {
			return testCase{run: func(t *scope) {
				t.labels()
				time.Sleep(time.Hour)
				create(t)
			}}
		}
		out := execute(t.Context(), backend, []testCase{
			{run: func(t *scope) { volumes.ready(t, "stuck") }},
			later(func(t *scope) { publicIPs.ready(t, "ip") }),
			later(func(t *scope) { t.create("/public-ips", object{}) }),
		}, time.Time{}, io.Discard)

		assert.Equal(t, 1, countCreates(cloud.Writes()))
		assert.Equal(t, failed, out.Cases[0].Verdict)
		assert.Equal(t, 2, out.count(notRun))
	})
}

func TestStopKeepsOnlyTheVerdictsReachedBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, _ := asReal(fake.Realistic())
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)
		out := execute(ctx, backend, []testCase{
			{name: "passes", run: func(*scope) {}},
			{name: "fails first", run: func(t *scope) {
				t.Errorf("wrong")
				t.sharedServer()
			}},
			{name: "waits for a fixture", run: func(t *scope) { t.sharedServer() }},
			{name: "waits for its server", run: func(t *scope) { servers.ready(t, "server") }},
			probe("answers late", assumed, "yes", func(t *scope) string {
				<-t.ctx.Done()
				return "no"
			}),
		}, time.Time{}, io.Discard)

		assert.Equal(t, []result{
			{Name: "passes", Verdict: passed},
			{Name: "fails first", Verdict: failed, Failures: []string{"wrong"}},
			{Name: "waits for a fixture", Verdict: notRun},
			{Name: "waits for its server", Verdict: notRun},
			{Name: "probe/answers late", Verdict: notRun, Grade: assumed, Fake: "yes"},
		}, out.Cases)
	})
}

func TestASweepAlsoTakesARunsKeyPairsAndCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		for _, run := range []string{"aaaaaaaa", "bbbbbbbb"} {
			cloud.SeedKeyPair(stackit.KeyPairSpec{Name: run, PublicKey: unusablePublicKey, Labels: runSelection(run).Labels})
			cloud.SeedLoadBalancerCredential(stackit.LoadBalancerCredentialSpec{Name: "conformance-" + run + "-1-c"})
		}
		cloud.SeedKeyPair(stackit.KeyPairSpec{Name: "theirs", PublicKey: unusablePublicKey})
		cloud.SeedLoadBalancerCredential(stackit.LoadBalancerCredentialSpec{Name: "conformance-of-theirs"})
		for i, run := range []string{"aaaaaaaa", everyRun} {
			require.NoError(t, sweepRun(t.Context(), cloud.Client(), run, time.Second))
			assert.Len(t, cloud.KeyPairs(), 2-i)
			assert.Len(t, cloud.LoadBalancerCredentials(), 2-i)
		}
	})
}

func TestAKeyPairThatCannotBeListedIsDeletedOrReported(t *testing.T) {
	for _, mayDelete := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			backend, cloud := asReal(fake.Options{})
			cloud.Inject(refuse(fake.OpListKeyPairs, "no"))
			if !mayDelete {
				cloud.Inject(refuse(fake.OpDeleteKeyPair, "no"))
			}
			var log strings.Builder
			out := execute(t.Context(), backend, named(t, "named/key_pair"), time.Time{}, &log)

			require.NotEmpty(t, cloud.Calls(fake.OpCreateKeyPair))
			if mayDelete {
				assert.NoError(t, out.err)
				assert.Empty(t, cloud.KeyPairs())
			} else {
				assert.ErrorContains(t, out.err, cloud.KeyPairs()[0].Name)
				assert.NotContains(t, log.String(), "nothing of run")
			}
		})
	}
}

func keepingBootVolumes() fake.Options {
	opts := fake.Realistic()
	opts.Assume.KeepBootVolumes = true
	return opts
}

func seedServerOfRun(cloud *fake.Cloud, runID string) *stackit.Server {
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	return cloud.SeedServer(stackit.ServerSpec{Identity: runSelection(runID).Labels, NetworkID: network.ID})
}

func TestARunDeletesTheBootVolumesThatTheCloudLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, cloud := asReal(keepingBootVolumes())
		before := countResources(cloud)
		out := execute(t.Context(), backend, allCases(), time.Time{}, io.Discard)

		require.NoError(t, out.err)
		assert.Equal(t, before, countResources(cloud))
		var failedCases []string
		for _, c := range out.Cases {
			if c.Verdict == failed {
				failedCases = append(failedCases, c.Name)
			}
		}
		assert.Equal(t, []string{"probe/servers/boot_volume_dies_if_told_to"}, failedCases)
	})
}

func TestABootVolumeThatCannotBeDeletedIsReported(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden} {
		refusal := fake.Fault{Op: fake.OpDeleteVolume, Effect: fake.APIError(status, "no")}
		t.Run(fmt.Sprint("by a run, after ", status), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend, cloud := asReal(keepingBootVolumes())
				cloud.Inject(refusal)
				var id string
				var log strings.Builder
				out := execute(t.Context(), backend, []testCase{
					{run: func(t *scope) { id = t.sharedServer().BootVolumeID }},
				}, time.Time{}, &log)

				require.NotEmpty(t, id)
				assert.ErrorContains(t, out.err, id)
				assert.NotContains(t, log.String(), "nothing of run")
			})
		})
		t.Run(fmt.Sprint("by a later sweep, after ", status), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend, cloud := asReal(keepingBootVolumes())
				server := seedServerOfRun(cloud, "aaaaaaaa")
				cloud.Inject(refusal)

				require.NotEmpty(t, server.BootVolumeID)
				assert.ErrorContains(t, sweepKilledRun(t.Context(), backend.Config, "aaaaaaaa", io.Discard), server.BootVolumeID)
			})
		})
	}
}

func TestOnlyTheRunsOwnBootVolumesAreDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, cloud := asReal(keepingBootVolumes())
		theirs := seedServerOfRun(cloud, "aaaaaaaa")
		out := execute(t.Context(), backend, []testCase{
			{run: func(t *scope) { servers.read(t, theirs.ID) }},
		}, time.Time{}, io.Discard)

		assert.NoError(t, out.err)
		assert.Empty(t, cloud.Calls(fake.OpGetVolume))
	})
}

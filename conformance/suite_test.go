package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// asReal returns a fake that the suite must treat as a real project, without
// fault injection. The project holds another user's resources. Call it in a
// bubble.
func asReal(opts fake.Options) (Backend, *fake.Cloud) {
	opts.Catalogue.KeyPairs = []string{}
	backend := Fake(opts).Connect()
	cloud := backend.Cloud
	backend.Cloud = nil

	theirs := stackit.Labels{"owner": "other"}
	network := cloud.SeedNetwork(stackit.NetworkSpec{Identity: theirs})
	cloud.SeedServer(stackit.ServerSpec{Identity: theirs, NetworkID: network.ID})
	cloud.SeedMigratedMachine("machine", network.ID)
	cloud.SeedPublicIP(stackit.PublicIPSpec{})
	cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{})
	cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{Name: "theirs", NetworkID: network.ID})
	return backend, cloud
}

// resourceCounts says how many resources of each kind a project has.
type resourceCounts map[stackit.ResourceKind]int

func countResources(cloud *fake.Cloud) resourceCounts {
	return resourceCounts{
		stackit.KindServer: len(cloud.Servers()), stackit.KindLoadBalancer: len(cloud.LoadBalancers()),
		stackit.KindNetwork: len(cloud.Networks()), stackit.KindNIC: len(cloud.NICs()), stackit.KindVolume: len(cloud.Volumes()),
		stackit.KindSecurityGroup: len(cloud.SecurityGroups()), stackit.KindPublicIP: len(cloud.PublicIPs()),
	}
}

// watchPeaks returns counts that are updated, from now on, to the most
// resources of each kind added to the project at one time.
func watchPeaks(cloud *fake.Cloud) resourceCounts {
	var mu sync.Mutex
	before, peaks := countResources(cloud), resourceCounts{}
	cloud.AfterCall(func(call fake.Call) {
		if call.Method == http.MethodPost {
			mu.Lock()
			defer mu.Unlock()
			for kind, n := range countResources(cloud) {
				peaks[kind] = max(peaks[kind], n-before[kind])
			}
		}
	})
	return peaks
}

func named(t *testing.T, names ...string) []testCase {
	cases := slices.DeleteFunc(allCases(), func(c testCase) bool { return !slices.Contains(names, c.name) })
	require.Len(t, cases, len(names), "some of these cases do not exist: %v", names)
	return cases
}

func requirePassed(t *testing.T, out runResult) {
	t.Helper()
	require.NoError(t, out.err)
	for _, r := range out.Cases {
		require.Contains(t, []verdict{passed, skipped}, r.Verdict, "%+v", r)
	}
}

// defaultTimeout is go test's.
const defaultTimeout = 10 * time.Minute

func TestRealRunFitsItsLimitsAndTouchesNothingElse(t *testing.T) {
	slowest := fake.Realistic()
	slowest.BootTime, slowest.BootSpread = slowest.BootTime+slowest.BootSpread, 0
	for name, opts := range map[string]fake.Options{"realistic": fake.Realistic(), "every boot at its slowest": slowest} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend, cloud := asReal(opts)
				before, peaks := cloud.Dump(), watchPeaks(cloud)
				var log strings.Builder
				out := execute(t.Context(), backend, allCases(), time.Now().Add(defaultTimeout), &log)

				requirePassed(t, out)
				took := time.Duration(out.Seconds) * time.Second
				t.Logf("%d cases, %d skipped, %v, %d requests, at most %v", len(out.Cases), out.count(skipped), took, len(cloud.Calls()), peaks)
				assert.LessOrEqual(t, took, 8*time.Minute)
				assert.LessOrEqual(t, peaks[stackit.KindServer], 6)
				assert.LessOrEqual(t, peaks[stackit.KindLoadBalancer], 2)
				assert.Equal(t, before, cloud.Dump())
				for _, call := range cloud.Writes() {
					assert.False(t, call.Resource != "" && strings.Contains(before, call.Resource), "%v is about what was there before", call)
				}

				lines := strings.Split(strings.TrimSpace(log.String()), "\n")
				assert.Contains(t, strings.Join(lines[:3], "\n"), "up to 6 servers")
				assert.Contains(t, lines[len(lines)-1], "nothing of run "+out.Run+" is left")
				for _, r := range out.Cases {
					assert.NotEqual(t, tooFast, r.Note, "at these speeds %s should see its state", r.Name)
					if strings.HasPrefix(r.Name, "fault/") {
						assert.Contains(t, log.String(), "skipped  "+r.Name+"  it needs")
					}
				}
			})
		})
	}
}

func TestStoppedRunLeavesNothing(t *testing.T) {
	for _, op := range []fake.Op{fake.OpCreateNetwork, fake.OpCreateServer, fake.OpCreateLoadBalancer, fake.OpAddNicToServer} {
		t.Run(fmt.Sprint("interrupted during ", op), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend, cloud := asReal(fake.Realistic())
				before := cloud.Dump()
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				cloud.BeforeCall(func(call fake.Call) {
					if call.Op == op {
						interrupt()
					}
				})
				out := execute(ctx, backend, allCases(), time.Time{}, io.Discard)
				assert.EqualError(t, out.err, "the run was stopped: context canceled")
				assert.Zero(t, out.count(failed))
				assert.Equal(t, before, cloud.Dump())
			})
		})
	}

	for name, op := range map[string]fake.Op{
		"named/balancer_credential":                         fake.OpCreateCredentials,
		"probe/networks/isolated_one_has_an_egress_address": fake.OpCreateIsolatedNetwork,
	} {
		t.Run(fmt.Sprint("before a list shows the result of ", op), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend, cloud := asReal(fake.Options{ListLag: 10 * time.Second})
				before := cloud.Dump()
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				cloud.AfterCall(func(call fake.Call) {
					if call.Op == op {
						interrupt()
					}
				})
				require.ErrorIs(t, execute(ctx, backend, named(t, name), time.Time{}, io.Discard).err, context.Canceled)
				assert.Equal(t, before, cloud.Dump())
			})
		})
	}

	t.Run("ahead of the deadline", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			opts := fake.Realistic()
			opts.BootTime = time.Hour
			backend, cloud := asReal(opts)
			before, deadline := cloud.Dump(), time.Now().Add(defaultTimeout)
			out := execute(t.Context(), backend, allCases(), deadline, io.Discard)
			assert.ErrorIs(t, out.err, errOutOfTime)
			assert.Zero(t, out.count(failed))
			assert.True(t, time.Now().Before(deadline))
			assert.Equal(t, before, cloud.Dump())
		})
	})
}

func TestFailingCaseIsCleanedUp(t *testing.T) {
	for want, fail := range map[string]func(*scope){
		"Should be true": func(t *scope) { require.True(t, t.skipped) },
		"gave up":        func(*scope) { must(0, errors.New("gave up")) },
		"panic: broken":  func(*scope) { panic("broken") },
	} {
		synctest.Test(t, func(t *testing.T) {
			backend, cloud := asReal(fake.Realistic())
			before := cloud.Dump()
			out := execute(t.Context(), backend, []testCase{{name: "failing", run: func(t *scope) {
				servers.ready(t, "server")
				fail(t)
				t.Errorf("the case went on")
			}}}, time.Time{}, io.Discard)
			require.NoError(t, out.err)
			assert.Equal(t, failed, out.Cases[0].Verdict)
			require.Len(t, out.Cases[0].Failures, 1)
			assert.Contains(t, out.Cases[0].Failures[0], want)
			assert.Equal(t, before, cloud.Dump())
		})
	}
}

func TestLeftoversFailTheRunAndCanBeSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, cloud := asReal(fake.Realistic())
		before := cloud.Dump()
		lift := cloud.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.APIError(http.StatusForbidden, "")})
		leave := func() runResult {
			return execute(t.Context(), backend, named(t, "server/is_as_specified"), time.Time{}, io.Discard)
		}
		first, second := leave(), leave()
		assert.ErrorContains(t, first.err, "-real -sweep "+first.Run)
		assert.ErrorContains(t, first.err, "conformance-"+first.Run+"-server-shared")
		lift()

		require.NoError(t, sweepKilledRun(t.Context(), backend.Config, first.Run, io.Discard))
		assert.NotContains(t, cloud.Dump(), first.Run)
		assert.Contains(t, cloud.Dump(), second.Run)
		require.NoError(t, sweepKilledRun(t.Context(), backend.Config, everyRun, io.Discard))
		assert.Equal(t, before, cloud.Dump())
	})
}

func TestBadSettingsStopTheRunBeforeAnyWrite(t *testing.T) {
	for want, mutate := range map[string]func(*Backend){
		"lacks ImageID, Zone":    func(b *Backend) { b.ImageID, b.Zone = "", "" },
		"STACKIT_READ_ONLY":      func(b *Backend) { b.Config.ReadOnly = true },
		"ProjectID":              func(b *Backend) { b.Config.ProjectID = "" },
		"not found: project":     func(b *Backend) { b.Config.ProjectID = unusedID() },
		"has no zone \"eu01-9\"": func(b *Backend) { b.Zone = "eu01-9" },
	} {
		synctest.Test(t, func(t *testing.T) {
			backend, cloud := asReal(fake.Options{})
			mutate(&backend)
			assert.ErrorContains(t, execute(t.Context(), backend, allCases(), time.Time{}, io.Discard).err, want)
			assert.Empty(t, cloud.Writes())
		})
	}
}

func TestOnlyADifferingAssumptionIsForgiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, _ := asReal(fake.Options{Assume: fake.Assumptions{RefuseAttachedNICDelete: true, DuplicateGroupConflicts: true}})
		var log, report bytes.Buffer
		out := execute(t.Context(), backend, named(t, "probe/errors/group_added_twice", "probe/servers/deleting_an_attached_nic"), time.Time{}, &log)
		assert.Regexp(t, `servers/deleting_an_attached_nic +assumed +differs +accepted +409`, log.String())

		require.NoError(t, out.writeJSON(&report))
		var decoded runResult
		require.NoError(t, json.Unmarshal(report.Bytes(), &decoded))
		require.Len(t, decoded.Cases, 2)
		assert.Equal(t, failed, decoded.Cases[0].Verdict)
		assert.Equal(t, result{
			Name: "probe/servers/deleting_an_attached_nic", Verdict: differs, Grade: assumed, Fake: "accepted", Backend: "409",
		}, decoded.Cases[1])
	})
}

//go:build unix

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A workload seeds n machines, and returns the work to measure.
type workload func(t *testing.T, cloud *fake.Cloud, network string, n int) (work func())

func failedServers(t *testing.T, cloud *fake.Cloud, network string, n int) func() {
	cloud.SetZoneCapacity("eu01-1", 0)
	creator := cloud.Client()
	teardowns := make([]stackit.Teardown, n)
	for i := range n {
		spec := machine(fmt.Sprint("m", i), network)
		spec.Zone = "eu01-1"
		spec.UserData = nil
		// A NIC for each makes the project's list of NICs as long as the fleet.
		spec.NetworkID = ""
		spec.NICIDs = []string{cloud.SeedNIC(stackit.NICSpec{Identity: spec.Identity, NetworkID: network}).ID}
		server, _, err := creator.EnsureServer(t.Context(), spec)
		require.NoError(t, err)
		teardowns[i] = stackit.Teardown{ServerID: server.ID, Identity: spec.Identity, NetworkID: network}
	}
	return tearDownAll(t, cloud, teardowns)
}

func migratedServers(t *testing.T, cloud *fake.Cloud, network string, n int) func() {
	teardowns := make([]stackit.Teardown, n)
	for i := range n {
		name := fmt.Sprint("m", i)
		id := cloud.SeedMigratedMachine(name, network).Server.ID
		teardowns[i] = stackit.Teardown{ServerID: id, Name: name, Identity: stackit.Labels{machineLabel: name}, NetworkID: network, Migrated: true}
	}
	return tearDownAll(t, cloud, teardowns)
}

func tearDownAll(t *testing.T, cloud *fake.Cloud, teardowns []stackit.Teardown) func() {
	client := cloud.Client()
	return func() {
		measure(cloud, len(teardowns), func(i int) { assert.NoError(t, client.TeardownServer(t.Context(), teardowns[i])) })
	}
}

func sweepPlan(withPublicIPs, withKeepList bool) workload {
	return func(t *testing.T, cloud *fake.Cloud, network string, n int) func() {
		client := cloud.Client()
		sweep := stackit.SweepSpec{Labels: machine("", "").Labels}
		for i := range n {
			spec := machine(fmt.Sprint("m", i), network)
			spec.UserData = nil
			server := cloud.SeedServer(spec)
			if withPublicIPs {
				_, err := client.AttachPublicIP(t.Context(), server.ID, cloud.SeedPublicIP(stackit.PublicIPSpec{Labels: sweep.Labels}).ID)
				require.NoError(t, err)
			}
			if withKeepList && i%2 == 0 {
				sweep.Keep = append(sweep.Keep, server.Name)
			}
		}
		return func() {
			plan, err := client.PlanSweep(t.Context(), sweep)
			require.NoError(t, err)
			assert.Len(t, plan.Spare, len(sweep.Keep))
		}
	}
}

// usage is what the process has used, for the fake's work too.
type usage struct{ seconds, megabytes float64 }

func usageSoFar(t *testing.T) usage {
	var process syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &process))
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return usage{time.Duration(process.Utime.Nano() + process.Stime.Nano()).Seconds(), float64(memory.TotalAlloc) / 1e6}
}

// medianUsage is that of five runs.
func medianUsage(t *testing.T, seed workload, n int) usage {
	var seconds, megabytes []float64
	for range 5 {
		synctest.Test(t, func(t *testing.T) {
			cloud := fake.New(fake.Options{DeleteTime: 16 * time.Second, VolumeTime: 5 * time.Second, Latency: latency})
			work := seed(t, cloud, cloud.SeedNetwork(stackit.NetworkSpec{PrefixLength: 16}).ID, n)
			runtime.GC()
			before := usageSoFar(t)
			work()
			after := usageSoFar(t)
			seconds = append(seconds, after.seconds-before.seconds)
			megabytes = append(megabytes, after.megabytes-before.megabytes)
		})
	}
	slices.Sort(seconds)
	slices.Sort(megabytes)
	return usage{seconds[len(seconds)/2], megabytes[len(megabytes)/2]}
}

func TestReportGrowth(t *testing.T) {
	if !*report {
		t.Skip("make bench runs this")
	}
	const maxGrowth = 15
	growth := func(format string, small, large float64) string {
		text := fmt.Sprintf(format+" to "+format+": %.1f times", small, large, large/small)
		if large > maxGrowth*small {
			text += " (missed)"
		}
		return text
	}
	header("From 500 to 5,000 machines", "Processor time, s", "Memory allocated, MB")
	for _, c := range []struct {
		name string
		seed workload
	}{
		{"Tearing down failed servers", failedServers},
		{"Tearing down migrated servers", migratedServers},
		{"Planning a sweep with public IPs", sweepPlan(true, false)},
		{"Planning a sweep that keeps every other server", sweepPlan(false, true)},
	} {
		small := medianUsage(t, c.seed, 500)
		large := medianUsage(t, c.seed, 5000)
		row(c.name, growth("%.3f", small.seconds, large.seconds), growth("%.0f", small.megabytes, large.megabytes))
	}
}

package proof

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

type flow func(context.Context, *stackit.Client) error

type scenario struct {
	// prepare brings the cloud to where the flow starts.
	prepare func(*testing.T, *fake.Cloud) flow
	want    []string
}

// bystander describes the unrelated resources that are in every cloud.
var bystander = []string{"network other", "server old-1 ACTIVE", "NIC of old-1 [] 0 groups", "volume ATTACHED"}

var infrastructure = []string{"network nodes", "balancer p50", "group ssh 2 rules", "volume AVAILABLE data", "volume ATTACHED"}

// A target's NIC has one group more, which the balancer adds.
var scenarios = map[string]scenario{
	"create": {
		func(*testing.T, *fake.Cloud) flow { return create },
		slices.Concat(bystander, infrastructure, []string{
			"server old ACTIVE", "NIC of old [100.64.0.0/16] 2 groups", "target old at old", "public IP, attached: true",
		}),
	},
	"roll": {
		func(t *testing.T, cloud *fake.Cloud) flow {
			require.NoError(t, create(t.Context(), cloud.Client()))
			return roll
		},
		slices.Concat(bystander, infrastructure, []string{
			"server new ACTIVE", "NIC of new [100.64.0.0/16] 1 groups", "target new at new", "public IP, attached: false",
		}),
	},
	"teardown": {
		func(t *testing.T, cloud *fake.Cloud) flow {
			require.NoError(t, create(t.Context(), cloud.Client()))
			network := cloud.Networks()[1].ID
			cloud.SeedMigratedMachine("migrated", network)
			return destroy(network)
		},
		bystander,
	},
}

// A failureMode is one way for a request to fail.
type failureMode struct {
	effect fake.Effect
	// lag is the list lag under which the flow must still recover from the failure.
	lag time.Duration
	// restart kills the process at the failure, and starts another.
	restart bool
}

var failureModes = map[string]failureMode{
	"reset":                {effect: fake.ConnReset()},
	"reset, lagging lists": {effect: fake.ConnReset(), lag: time.Minute},
	"refusal":              {effect: fake.APIError(403, "")},
	"restart":              {effect: fake.ConnReset(), restart: true},
}

func TestEveryRequestFailsInTurn(t *testing.T) {
	for name, s := range scenarios {
		for how, a := range failureModes {
			for _, afterCommit := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/afterCommit=%t", name, how, afterCommit), func(t *testing.T) {
					n := 0
					for hit := true; hit && !t.Failed(); n++ {
						synctest.Test(t, func(t *testing.T) {
							hit = converge(t, s, a, fake.Fault{Skip: n, Count: 1, AfterCommit: afterCommit, Effect: a.effect})
						})
					}
					require.Greater(t, n, 15, "the flow has many requests")
				})
			}
		}
	}
}

// converge runs a scenario to its end, and reports whether the fault hit.
func converge(t *testing.T, s scenario, a failureMode, fault fake.Fault) (hit bool) {
	cloud := fake.New(fake.Options{
		BootTime: 8 * time.Second, DeleteTime: 4 * time.Second, NetworkTime: time.Second, VolumeTime: time.Second,
		LoadBalancerTime: time.Minute, LoadBalancerDeleteTime: 4 * time.Second, ReleaseLag: 4 * time.Second, ListLag: a.lag,
	})
	other := cloud.SeedNetwork(stackit.NetworkSpec{Name: "other"})
	cloud.SeedServer(stackit.ServerSpec{Name: "old-1", NetworkID: other.ID})
	run := s.prepare(t, cloud)
	time.Sleep(time.Hour)

	client := cloud.Client()
	process, kill := context.WithCancel(t.Context())
	defer kill()
	var failed fake.Call
	cloud.AfterCall(func(call fake.Call) {
		if call.Faulted {
			if failed = call; a.restart {
				kill()
			}
		}
	})
	cloud.Inject(fault)
	err := run(process, client)
	for retries := 0; err != nil; retries++ {
		require.Less(t, retries, 20, "no convergence after request %d, %s: %v", fault.Skip, failed, err)
		time.Sleep(10 * time.Second)
		if a.restart {
			client = cloud.Client()
		}
		err = run(t.Context(), client)
	}
	require.ElementsMatch(t, s.want, describe(cloud), "after request %d, %s", fault.Skip, failed)
	return failed.Faulted
}

package proof

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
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

func TestEveryRequestFailsInTurn(t *testing.T) {
	lag := time.Minute
	randomRuns := 50
	if testing.Short() {
		// Each request still meets each fault, but not a second time with lagging lists.
		lag = 0
		randomRuns = 5
	}
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faketest.Explore(t, faketest.Scenario[flow]{
				Options: &fake.Options{
					BootTime: 8 * time.Second, DeleteTime: 4 * time.Second, NetworkTime: time.Second, VolumeTime: time.Second,
					LoadBalancerTime: time.Minute, LoadBalancerDeleteTime: 4 * time.Second, ReleaseLag: 4 * time.Second,
				},
				Lag:        lag,
				Faults:     map[string]fake.Effect{"refusal": fake.APIError(http.StatusForbidden, "")},
				RandomRuns: randomRuns,
				Skip:       []string{"rate-limit"}, // The simulation has rate limits, and takes less time for them.
				Seed: func(t *testing.T, cloud *fake.Cloud) flow {
					other := cloud.SeedNetwork(stackit.NetworkSpec{Name: "other"})
					cloud.SeedServer(stackit.ServerSpec{Name: "old-1", NetworkID: other.ID})
					return s.prepare(t, cloud)
				},
				Start: func(_ context.Context, config stackit.Config, run flow) (faketest.Step, error) {
					client, err := stackit.New(config)
					return func(ctx context.Context) (bool, error) { return true, run(ctx, client) }, err
				},
				Check: func(cloud *fake.Cloud, _ flow) error {
					if got := describe(cloud); !slices.Equal(got, slices.Sorted(slices.Values(s.want))) {
						return fmt.Errorf("the project has %q", got)
					}
					return nil
				},
			})
		})
	}
}

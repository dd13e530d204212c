package main

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAShootIsAdoptedChangedAndRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		var out strings.Builder
		require.NoError(t, run(t.Context(), cloud, &out))
		assert.Equal(t, `Adopt the shoot: 0 writes
Move the web Service to other ports: 1 writes
Reconcile again: 0 writes
Remove everything: 8 writes
`, out.String())
		assert.NoError(t, faketest.CheckNothingLeft(cloud.Project))
	})
}

func TestANewShootHasOnlyTheExtensionsRules(t *testing.T) {
	cloud := fake.New(fake.Options{})
	_, err := ensureInfrastructure(t.Context(), cloud.Client())
	require.NoError(t, err)
	assert.Len(t, cloud.SecurityGroups()[0].Rules, 5)
}

func TestAShootComesAndGoesWhateverFails(t *testing.T) {
	type flow func(context.Context, *stackit.Client, service, service) error
	for name, flow := range map[string]flow{"create": reconcile, "remove": removeAll} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faketest.Explore(t, faketest.Scenario[struct{}]{
				Options: &fake.Options{DeleteTime: 4 * time.Second, LoadBalancerDeleteTime: 4 * time.Second},
				Seed: func(t *testing.T, cloud *fake.Cloud) struct{} {
					if name == "remove" {
						require.NoError(t, seed(t.Context(), cloud))
					}
					return struct{}{}
				},
				Start: func(_ context.Context, config stackit.Config, _ struct{}) (faketest.Step, error) {
					c, err := stackit.New(config)
					web, dns := services()
					return func(ctx context.Context) (bool, error) { return true, flow(ctx, c, web, dns) }, err
				},
			})
		})
	}
}

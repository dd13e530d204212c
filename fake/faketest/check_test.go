package faketest_test

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestCheckNoWrites(t *testing.T) {
	cloud := fake.New(fake.Options{})
	spec := newMachine(t, cloud).spec()
	ensure := func() error {
		_, _, err := cloud.Client().EnsureServer(t.Context(), spec)
		return err
	}
	assert.ErrorContains(t, faketest.CheckNoWrites(cloud, ensure), "needless write: CreateServer")
	assert.NoError(t, faketest.CheckNoWrites(cloud, ensure))
	assert.ErrorIs(t, faketest.CheckNoWrites(cloud, func() error { return errors.ErrUnsupported }), errors.ErrUnsupported)
}

func TestCheckNothingLeft(t *testing.T) {
	cloud := fake.New(fake.Options{DeleteTime: time.Hour})
	m := newMachine(t, cloud)
	server := cloud.SeedServer(m.spec())
	assert.NoError(t, faketest.CheckNothingLeft(cloud.Project, m.networkID, server.ID), "its NIC and volume are attached to it")

	require.NoError(t, cloud.Client().DeleteServer(t.Context(), server.ID))
	err := faketest.CheckNothingLeft(cloud.Project, m.networkID)
	assert.ErrorContains(t, err, "server m")
	assert.ErrorContains(t, err, server.NICs[0].ID)
	cloud.Advance(time.Hour)
	assert.NoError(t, faketest.CheckNothingLeft(cloud.Project, m.networkID))
}

func TestCheckNoStaleTargets(t *testing.T) {
	cloud := fake.New(fake.Options{})
	m := runningMachine(t, cloud)
	cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
		Name: "new", NetworkID: m.networkID, Listeners: []stackit.Listener{{Port: 443, Pool: "p"}}, Pools: []stackit.TargetPool{{Name: "p", Port: 443}},
	})
	assert.NoError(t, faketest.CheckNoStaleTargets(cloud.Project))
	require.NoError(t, cloud.Remove(m.serverID))
	assert.ErrorContains(t, faketest.CheckNoStaleTargets(cloud.Project), "stale target: m at", "its NIC still has the address")
}

func TestARefereeNoticesHarmThatIsUndone(t *testing.T) {
	cloud := fake.New(fake.Options{})
	m, client, ctx := runningMachine(t, cloud), cloud.Client(), t.Context()
	target := cloud.LoadBalancers()[0].Pools[0].Targets[0]
	referee := faketest.NewReferee(cloud.Project)
	referee.Protect(m.nicID)
	referee.ProtectTarget(pool, target.IP)
	referee.Unique(stackit.KindServer, identity)
	require.NoError(t, referee.Err())

	_, _, nicErr := client.EnsureAllowedAddresses(ctx, m.nicID, podRange)
	_, removeErr := client.RemoveTargets(ctx, pool, []netip.Addr{target.IP})
	_, addErr := client.AddTargets(ctx, pool, []stackit.Target{target})
	id, createErr := (&controller{config: cloud.Config()}).post(ctx, m)
	require.NoError(t, errors.Join(nicErr, removeErr, addErr, createErr, cloud.Remove(id)))
	for _, want := range []string{"was changed", "live target lost", "duplicate"} {
		assert.ErrorContains(t, referee.Err(), want)
	}
}

package main

import (
	"encoding/base64"
	"encoding/json"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s served) state() (got state) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.expect(200, "GET", "/fake/state", "")), &got))
	return got
}

func TestTheExampleIsSeededWithItsReferences(t *testing.T) {
	s := newServed(t, example(t))
	got := s.state()
	assert.Equal(t, 1, got.Version)
	require.Len(t, got.Projects, 2)
	assert.Len(t, got.Projects[1].Networks[0].Prefixes, 2)

	p := got.Projects[0]
	require.Len(t, p.Servers, 3)
	control, lb := p.Servers[0], p.LoadBalancers[0]
	assert.Equal(t, []string{p.NICs[0].ID}, control.NICIDs)
	assert.Equal(t, control.ID, p.Volumes[0].ServerID)
	assert.Contains(t, p.NICs[1].SecurityGroupIDs, p.SecurityGroups[0].ID)
	assert.Equal(t, "READY", lb.Status)
	assert.Equal(t, p.PublicIPs[0].IP, lb.ExternalIP)
	assert.Equal(t, []targetState{{"control-0", netip.MustParseAddr("10.1.0.50")}}, lb.Pools[0].Targets)

	userData, err := s.world.cloud.UserData(p.Servers[1].ID)
	require.NoError(t, err)
	assert.Equal(t, "#cloud-config\n", string(userData))
	for _, path := range []string{"/fake/state", "/fake/"} {
		body := s.expect(200, "GET", path, "")
		assert.NotContains(t, body, "cloud-config")
		assert.NotContains(t, body, base64.StdEncoding.EncodeToString(userData))
	}
}

func TestResetRestoresTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServed(t, example(t))
		before := s.state()
		s.expect(202, "POST", s.networks, `{"name":"net"}`)
		require.NoError(t, s.world.cloud.Remove("api"))
		s.expect(204, "POST", "/fake/faults", `{"effect":"connReset"}`)

		s.expect(204, "POST", "/fake/reset", "")
		assert.Equal(t, before, s.state())
		assert.Empty(t, s.world.calls.list())
		second := "/v2/projects/" + before.Projects[1].ID + "/regions/eu02/networks"
		assert.Contains(t, s.expect(403, "POST", second, `{"name":"net"}`), "Quota exceeded")
	})
}

func TestStateListsFaultsUntilTheyAreUsedUp(t *testing.T) {
	s := newServed(t, bare)
	s.expect(204, "POST", "/fake/faults", `{"op":"ListNetworks","count":2,"effect":"apiError","status":500}`)
	s.expect(500, "GET", s.networks, "")
	assert.Equal(t, []faultState{{faultRequest{Op: "ListNetworks", Count: 2, Effect: "apiError", Status: 500}, 1}}, s.state().Faults)
	s.expect(500, "GET", s.networks, "")
	assert.Empty(t, s.state().Faults)

	for _, name := range effectNames {
		s.expect(204, "DELETE", "/fake/faults", "")
		s.expect(204, "POST", "/fake/faults", `{"effect":"`+name+`","status":500,"duration":"1s"}`)
		assert.Equal(t, name, s.state().Faults[0].Effect)
	}
}

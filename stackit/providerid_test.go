package stackit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

const (
	someProject = "aaaaaaaa-0000-4000-8000-000000000001"
	someServer  = "bbbbbbbb-0000-4000-8000-000000000002"
)

func TestEveryFormOfProviderIDRoundTrips(t *testing.T) {
	plain, err := stackit.ParseProviderID("stackit://" + someServer)
	require.NoError(t, err)
	for _, c := range []struct{ text, formatted, project, region string }{
		{"stackit://" + someProject + "/" + someServer, stackit.GardenerProviderID(someProject+"\n", someServer), someProject, ""},
		{"stackit://" + someServer, stackit.ClusterAPIProviderID(strings.ToUpper(someServer)), "", ""},
		{someServer, someServer, "", ""},
		{"stackit:///" + someServer, "stackit:///" + someServer, "", ""},
		{"openstack:///RegionOne/" + someServer, "openstack:///RegionOne/" + someServer, "", "eu01"},
		{"openstack:///eu02/" + someServer, "openstack:///eu02/" + someServer, "", "eu02"},
		{"openstack:///" + someServer, stackit.OpenStackProviderID("", someServer), "", ""},
		{"openstack://eu02/" + someServer, stackit.OpenStackProviderID("eu02", someServer), "", "eu02"},
		{"openstack://RegionOne/" + someServer, stackit.OpenStackProviderID("RegionOne", someServer), "", "eu01"},
	} {
		assert.Equal(t, c.text, c.formatted)
		for _, text := range []string{c.text, strings.ReplaceAll(c.text, "bbbbbbbb", "BBBBBBBB")} {
			id, err := stackit.ParseProviderID(text)
			require.NoError(t, err)
			assert.Equal(t, []string{text, someServer, c.project, c.region}, []string{id.String(), id.ServerID(), id.ProjectID(), id.Region()})
			assert.True(t, id.SameServer(plain))
		}
	}
	other, err := stackit.ParseProviderID("stackit://" + someServer + "/" + someProject)
	require.NoError(t, err)
	assert.False(t, other.SameServer(plain))
	assert.False(t, stackit.ProviderID{}.SameServer(stackit.ProviderID{}))
}

func TestMalformedProviderIDsAreInvalid(t *testing.T) {
	for _, text := range []string{
		"", "/" + someServer, someServer + " ", "stackit://", "stackit:////" + someServer, "stackit://" + someProject + "/", "STACKIT://" + someServer,
		"stackit://" + someServer + "\n", "stackit://eu01/" + someServer, "aws:///" + someServer, "openstack://" + someServer,
		"openstack://a b/" + someServer, "stackit://" + someProject + "/" + someServer + "/x",
		"openstack://eu01/eu01/" + someServer, "openstack:///../" + someServer, "openstack:///eu01/", "stackit:///" + someProject + "/" + someServer,
	} {
		assert.ErrorIs(t, errOf(stackit.ParseProviderID(text)), stackit.ErrInvalid, text)
	}
}

func TestAProviderIDIsTextInJSON(t *testing.T) {
	type state struct{ ID stackit.ProviderID }
	for _, text := range []string{"", "openstack://RegionOne/" + strings.ToUpper(someServer)} {
		stored := fmt.Sprintf(`{"ID":%q}`, text)
		var s state
		require.NoError(t, json.Unmarshal([]byte(stored), &s))
		assert.Equal(t, text != "", s.ID.ServerID() == someServer)
		written, err := json.Marshal(s)
		require.NoError(t, err)
		assert.Equal(t, stored, string(written))
	}
	assert.NoError(t, json.Unmarshal([]byte(`{"ID":{}}`), &state{}), "what version 1 wrote")
	assert.ErrorIs(t, json.Unmarshal([]byte(`{"ID":"aws:///i-1"}`), &state{}), stackit.ErrInvalid)
	assert.Error(t, json.Unmarshal([]byte(`{"ID":{"a":"b"}}`), &state{}))
}

package faketest_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

const newAffinityGroup = `{"name":"g","policy":"soft-affinity"}`

// affinityReply is a group, or a list of them.
type affinityReply struct {
	ID    string
	Items []affinityReply
}

// callAffinityGroups uses plain HTTP, as the client has no affinity groups.
func callAffinityGroups(ctx context.Context, config stackit.Config, method, path, body string) (reply affinityReply, err error) {
	url := config.Endpoints.IaaS + "/v2/projects/" + config.ProjectID + "/regions/" + config.Region + "/affinity-groups" + path
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply, err
	}
	resp, err := config.Transport.RoundTrip(req)
	if err != nil {
		return reply, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= http.StatusBadRequest {
		return reply, errors.New(resp.Status)
	}
	if resp.StatusCode != http.StatusNoContent {
		err = json.NewDecoder(resp.Body).Decode(&reply)
	}
	return reply, err
}

func TestChecksSeeAffinityGroups(t *testing.T) {
	cloud := fake.New(fake.Options{})
	group, err := callAffinityGroups(t.Context(), cloud.Config(), http.MethodPost, "", newAffinityGroup)
	require.NoError(t, err)
	assert.ErrorContains(t, faketest.CheckNothingLeft(cloud.Project), "affinity group g")

	spec := newMachine(t, cloud).spec()
	spec.AffinityGroupID = group.ID
	cloud.SeedServer(spec)
	referee := faketest.NewReferee(cloud.Project)
	_, err = callAffinityGroups(t.Context(), cloud.Config(), http.MethodDelete, "/"+group.ID, "")
	require.NoError(t, err)
	assert.ErrorContains(t, referee.Err(), "was taken from server m")
}

func TestExploreSeesAffinityGroups(t *testing.T) {
	s := scenario(newMachine, func(ctx context.Context, c *controller, _ *machine, _ bool) (bool, error) {
		_, err := callAffinityGroups(ctx, c.config, http.MethodPost, "", newAffinityGroup)
		return true, err
	}, true)
	assert.Contains(t, strings.Join(faketest.Stories(t, s), ""), "affinity group g")
}

func TestTheIDOfAServersAffinityGroupMayDifferBetweenRuns(t *testing.T) {
	// It rolls back a group whose create it did not see succeed.
	s := scenario(newMachine, func(ctx context.Context, c *controller, m *machine, _ bool) (bool, error) {
		groups, err := callAffinityGroups(ctx, c.config, http.MethodGet, "", "")
		switch {
		case err != nil:
			return false, err
		case len(groups.Items) == 0:
			if _, err := callAffinityGroups(ctx, c.config, http.MethodPost, "", newAffinityGroup); err == nil {
				return false, nil
			}
			groups, err = callAffinityGroups(ctx, c.config, http.MethodGet, "", "")
			for _, group := range groups.Items {
				_, err = callAffinityGroups(ctx, c.config, http.MethodDelete, "/"+group.ID, "")
			}
			return false, err
		}
		spec := m.spec()
		spec.AffinityGroupID = groups.Items[0].ID
		_, _, err = c.ProvisionServer(ctx, spec)
		return true, err
	}, false)
	s.Options = &fake.Options{}
	s.Skip = []string{"overlap"} // Nothing withdraws a second group.
	faketest.Explore(t, s)
}

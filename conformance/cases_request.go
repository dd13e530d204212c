package conformance

import (
	"net/http"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func requestCases() []testCase {
	return []testCase{
		{name: "request/reads_from_each_base", run: requestReads},
		{name: "request/writes_and_finds_absence", run: requestWrites},
	}
}

func requestReads(t *scope) {
	var reply struct{ ID, Name string }
	require.NoError(t, t.client.Do(t.ctx, stackit.Request{Base: stackit.BaseProject}, &reply))
	assert.Equal(t, t.client.ProjectID(), reply.ID)

	require.NoError(t, t.client.Do(t.ctx, stackit.Request{Path: "/machine-types/" + t.MachineType}, &reply))
	assert.Equal(t, t.MachineType, reply.Name)

	name := t.readyBalancer().Name
	require.NoError(t, t.client.Do(t.ctx, stackit.Request{Base: stackit.BaseLoadBalancer, Path: "/load-balancers/" + name}, &reply))
	assert.Equal(t, name, reply.Name)
}

func requestWrites(t *scope) {
	id := groups.ready(t, "group").ID
	edit := stackit.Request{Method: http.MethodPatch, Path: "/security-groups/" + id, Body: object{"description": "edited"}}
	t.retry(func() error { return t.client.Do(t.ctx, edit, nil) })
	t.eventually("the change shows", func() bool { return groups.read(t, id).Description == "edited" })

	edit.Path = "/security-groups/" + unusedID()
	t.fails(t.client.Do(t.ctx, stackit.Request{Path: edit.Path}, nil), stackit.ErrSecurityGroupNotFound)
}

package speccheck

import (
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func TestFakeEchoesAndFillsInEveryField(t *testing.T) {
	s := &sampler{session: newSession(t)}
	s.sampleAll()
	for _, problem := range unexplained(gaps(s.samples), leftOut) {
		t.Error(problem)
	}
	for _, route := range stackitAPI.routes {
		op := route.Operation
		if slices.Contains(sim.Ops(), op.OperationID) && len(fieldsOf(op, request)) > 0 {
			assert.True(t, slices.ContainsFunc(s.samples, func(x sample) bool { return x.write == op }), "%s has no sample", op.OperationID)
		}
	}
}

func TestGapsAreFound(t *testing.T) {
	const groups = "/v2/projects/p/regions/r/security-groups"
	type object = map[string]any
	create, update, read := operationAt("POST", groups), operationAt("PATCH", groups+"/g"), operationAt("GET", groups+"/g")
	group := object{"id": "g", "name": "a", "description": "cut", "stateful": true}
	found := gaps([]sample{
		{write: create, read: read, sent: object{"name": "a", "description": "cut off", "stateful": true}, after: group},
		{write: update, read: read, sent: object{"name": "a"}, before: group, after: group},
	})
	for field, want := range map[string]bool{
		"CreateSecurityGroup name":        false,
		"CreateSecurityGroup description": true, // came back different
		"CreateSecurityGroup labels":      true, // never sent
		"CreateSecurityGroup stateful":    true, // may be the default
		"UpdateSecurityGroup name":        true, // was so before
		"GetSecurityGroup id":             false,
		"GetSecurityGroup createdAt":      true, // never filled in
	} {
		assert.Equal(t, want, found[field] != "", field)
	}
}

func TestStaleReasonIsReported(t *testing.T) {
	assert.Equal(t, []string{"new: lost", "stale: is listed as left out, but is not"},
		unexplained(map[string]string{"new": "lost", "known": "lost"}, map[string]string{"known": "why", "stale": "why"}))
}

func operationAt(method, path string) *openapi3.Operation {
	route, _ := stackitAPI.find(method, path)
	return route.Operation
}

// A sampler is a session that reads back what it writes.
type sampler struct {
	*session
	samples []sample
}

func (s *sampler) add(write result, before any, readPath, within string) {
	s.t.Helper()
	read := s.send("GET " + readPath)
	s.samples = append(s.samples, sample{
		write: operationAt(write.method, write.path), read: operationAt(read.method, read.path),
		within: within, sent: write.sent, before: before, after: read.reply,
	})
}

// create samples a create whose resource is read at collection/ID, and returns the ID.
func (s *sampler) create(collection, body string) string {
	s.t.Helper()
	write := s.send("POST "+collection, body)
	s.add(write, nil, collection+"/"+write.text("id"), "")
	return write.text("id")
}

// change samples a write to the resource that is read at readPath.
func (s *sampler) change(line, body, readPath, within string) {
	s.t.Helper()
	before := s.send("GET " + readPath).reply
	s.add(s.send(line, body), before, readPath, within)
}

func (s *sampler) patch(path, body string) {
	s.t.Helper()
	s.change("PATCH "+path, body, path, "")
}

// Package apicalls is the one table of the API calls that each method of the client may make.
// The tables of docs/api-calls.md are generated from it, and the client's tests fail on a request
// that it does not list.
package apicalls

import (
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/fake"
)

type section struct {
	title string
	intro string
	rows  []row
}

// A row holds the calls of methods that all make the same ones.
type row struct {
	methods []string
	reads   cell
	writes  cell
	atTimes cell
}

type cell []group

// A group is calls that are made under the same condition, which may be empty.
type group struct {
	condition string
	ops       []fake.Op
}

func calls(ops ...fake.Op) group { return group{ops: ops} }

func when(condition string, ops ...fake.Op) group { return group{condition: condition, ops: ops} }

func ifAllowed(ops ...fake.Op) group { return when("If the role allows", ops...) }

// ByMethod returns the calls that each method may make. The result must not be changed.
var ByMethod = sync.OnceValue(func() map[string][]fake.Op {
	byMethod := map[string][]fake.Op{}
	for _, s := range sections {
		for _, r := range s.rows {
			for _, method := range r.methods {
				byMethod[method] = r.ops()
			}
		}
	}
	return byMethod
})

func (r row) ops() []fake.Op {
	var ops []fake.Op
	for _, g := range slices.Concat(r.reads, r.writes, r.atTimes) {
		ops = append(ops, g.ops...)
	}
	return ops
}

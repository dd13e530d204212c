package main

import (
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/fake"
)

const maxRecentCalls = 100

// recentCalls holds the latest calls. It is safe for concurrent use.
type recentCalls struct {
	mu    sync.Mutex
	calls []fake.Call
}

func (r *recentCalls) add(call fake.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.calls) == maxRecentCalls {
		r.calls = slices.Delete(r.calls, 0, 1)
	}
	r.calls = append(r.calls, call)
}

func (r *recentCalls) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = nil
}

// list returns the calls, oldest first.
func (r *recentCalls) list() []fake.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

package sim

import (
	"net/netip"
	"time"
)

// ProjectOf returns the model behind a *fake.Project. Package fake sets it, so
// that the referee can reach the model without a public name for it.
var ProjectOf func(project any) *Project

// Fact is the true state of one resource, whatever the API shows of it. Its
// maps and slices must not be changed.
type Fact struct {
	// Kind is such as "server" or "security group".
	Kind     string
	ID, Name string
	Labels   Labels
	// CreatedAt is exact, and ListedAt is when lists begin to show the resource.
	CreatedAt, ListedAt time.Time
	// Deleting is also set for a NIC or volume that will go with its server.
	Deleting bool
	// Failed is set for a resource that is broken, such as a server in ERROR.
	Failed bool
	// Holder is the server of a NIC or volume, or the NIC of a public IP.
	Holder string
	// Uses holds the IDs of what the resource needs, or will need once it has
	// booted. A load balancer uses the NICs and servers that are its targets.
	Uses []string
	// Pools holds a load balancer's targets, by pool.
	Pools map[string][]netip.Addr
	// Settings differs after a write has changed anything else.
	Settings string
}

// Truth is a project's existing resources, oldest first within each kind. It
// leaves out those that the cloud created for its own use.
type Truth []Fact

// Find returns the resource with this ID.
func (t Truth) Find(id string) (Fact, bool) {
	for i := range t {
		if t[i].ID == id {
			return t[i], true
		}
	}
	return Fact{}, false
}

// Write is a write request that has reached the API.
type Write struct {
	// Call has no Status yet. It is not Committed if the API refused the request.
	Call          Call
	Body          []byte
	Before, After Truth
}

// OnWrite runs hook as each write to the project takes effect or is refused. The
// cloud's mutex is held, so the hook must not use the cloud. Unlike the other
// methods, OnWrite is called outside [Project.Direct].
func (p *Project) OnWrite(hook func(Write)) (remove func()) {
	return register(p.cloud, &p.writeHooks, hook)
}

// observeWrite is called before a write. Call its result afterwards.
func (p *Project) observeWrite(r *request, call *Call) (done func()) {
	before := p.Truth()
	return func() {
		w := Write{Call: *call, Body: r.body, Before: before, After: before}
		if call.Committed {
			w.After = p.Truth()
		}
		for _, hook := range p.writeHooks {
			(*hook)(w)
		}
	}
}

// Truth returns the project's true state.
func (p *Project) Truth() Truth {
	t := make(Truth, 0, len(p.servers.byID)+len(p.nics.byID)+len(p.volumes.byID)+len(p.groups.byID))
	for _, k := range kinds {
		if k.scope != InProject {
			continue
		}
		for _, m := range k.all(p) {
			r := m.base()
			t = append(t, Fact{Kind: k.name, ID: r.id, Name: r.name, Labels: r.labels, CreatedAt: r.created, ListedAt: r.listedAt, Deleting: r.deleting})
			if r.internal || !m.fillFact(&t[len(t)-1]) {
				t = t[:len(t)-1]
			}
		}
	}
	return t
}

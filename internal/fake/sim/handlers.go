package sim

import (
	"cmp"
	"encoding/json"
	"strconv"
)

// handler serves one route with the cloud's mutex held. It returns what to
// encode as the body, or nil for none.
type handler func(*request) (any, error)

func withBody[B any](f func(*request, B) (any, error)) handler {
	return func(r *request) (any, error) {
		var body B
		if err := json.Unmarshal(r.body, &body); err != nil {
			return nil, invalid("request body has an error: %v", err)
		}
		return f(r, body)
	}
}

// create adapts a method that creates a resource from the request body.
func create[B, V any](f func(*Project, B) (V, error)) handler {
	return withBody(func(r *request, body B) (any, error) { return f(r.project, body) })
}

// update adapts a method that changes the resource {id} from the request body.
func update[B, V any](f func(p *Project, id string, body B) (V, error)) handler {
	return withBody(func(r *request, body B) (any, error) { return f(r.project, r.id, body) })
}

// act adapts a method on the resource {id} that has no request or reply body.
func act(f func(p *Project, id string) error) handler {
	return func(r *request) (any, error) { return nil, f(r.project, r.id) }
}

// actWithFlag is like act, for a method that also takes a boolean from the query.
func actWithFlag(name string, f func(p *Project, id string, flag bool) error) handler {
	return func(r *request) (any, error) {
		flag, err := r.flag(name)
		if err != nil {
			return nil, err
		}
		return nil, f(r.project, r.id, flag)
	}
}

// link adapts a method that attaches {other} to {id}, or detaches it.
func link(f func(p *Project, id, other string) error) handler {
	return func(r *request) (any, error) { return nil, f(r.project, r.id, r.other) }
}

func list[T row, V any](r *request, t *table[T], view func(T) V) (any, error) {
	sel, err := r.selector()
	if err != nil {
		return nil, err
	}
	return items(mapSlice(t.list(sel, r.cloud.now), view), nil)
}

// items wraps an IaaS list.
func items[V any](views []V, err error) (any, error) {
	return struct {
		Items []V `json:"items"`
	}{views}, err
}

func (r *request) selector() (selector, error) {
	return parseSelector(r.query.Get("label_selector"))
}

func (r *request) details() (bool, error) { return r.flag("details") }

func (r *request) flag(name string) (bool, error) {
	set, err := strconv.ParseBool(cmp.Or(r.query.Get(name), "false"))
	if err != nil {
		return false, invalid("%s must be true or false", name)
	}
	return set, nil
}

func listServers(r *request) (any, error) {
	details, err := r.details()
	if err != nil {
		return nil, err
	}
	return list(r, &r.project.servers, func(s *server) Server { return r.project.viewServer(s, details) })
}

func getServer(r *request) (any, error) {
	details, err := r.details()
	if err != nil {
		return nil, err
	}
	return r.project.getServer(r.id, details)
}

func listNICsIn(r *request) (any, error) {
	sel, err := r.selector()
	if err != nil {
		return nil, err
	}
	return items(r.project.listNICsIn(r.id, sel))
}

func getNICIn(r *request) (any, error) {
	n, err := r.project.nicIn(r.other, r.id)
	if err != nil {
		return nil, err
	}
	return viewNIC(n), nil
}

func getBalancer(r *request) (any, error) {
	b, err := r.project.findBalancer(r.id)
	if err != nil {
		return nil, err
	}
	return r.project.viewBalancer(b), nil
}

// listZones lists a region's zones. A region exists if some project is enabled
// in it.
func listZones(r *request) (any, error) {
	for _, p := range r.cloud.projects {
		if p.Region == r.region {
			return items(zonesOf(r.region), nil)
		}
	}
	return nil, notFound("region")
}

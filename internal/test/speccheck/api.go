// Package speccheck checks HTTP exchanges against STACKIT's OpenAPI files. Its
// tests apply that to a conformance run on the fake.
//
// It is a module of its own so that importers of the library do not inherit the
// OpenAPI parser.
package speccheck

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"
)

// specFiles are the two APIs, in the layout of STACKIT's repository.
var specFiles = []string{"services/iaas/v2/iaas.json", "services/load-balancer/v2/load-balancer.json"}

// An api is the routes of both files. Their paths do not overlap.
type api struct{ routes []*routers.Route }

func load(dir string) (*api, error) {
	a := &api{}
	for _, name := range specFiles {
		doc, err := openapi3.NewLoader().LoadFromFile(filepath.Join(dir, name))
		if err != nil {
			return nil, fmt.Errorf("loading %s: %w", name, err)
		}
		doc.Security = nil // The fake's own tests cover authentication.
		for path, item := range doc.Paths.Map() {
			for method, op := range item.Operations() {
				op.Security = nil
				a.routes = append(a.routes, &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: op})
			}
		}
	}
	return a, nil
}

// find returns a request's route and path parameters, or nil. Of two routes
// that match, the one with fewer parameters wins.
func (a *api) find(method, path string) (best *routers.Route, bestParams map[string]string) {
	for _, route := range a.routes {
		params, ok := match(route.Path, path)
		if ok && route.Method == method && (best == nil || len(params) < len(bestParams)) {
			best = route
			bestParams = params
		}
	}
	return best, bestParams
}

func match(template, path string) (params map[string]string, ok bool) {
	if strings.Count(template, "/") != strings.Count(path, "/") {
		return nil, false
	}
	params = map[string]string{}
	segments := strings.Split(path, "/")
	for i, want := range strings.Split(template, "/") {
		if name, ok := strings.CutPrefix(want, "{"); ok {
			params[strings.TrimSuffix(name, "}")] = segments[i]
		} else if want != segments[i] {
			return nil, false
		}
	}
	return params, true
}

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/fake"
)

// newHandler serves the control routes under /fake/, and the cloud elsewhere.
func newHandler(world *world) http.Handler {
	cloud := world.cloud
	control := http.NewServeMux()
	control.HandleFunc("GET /fake/{$}", world.servePage)
	control.HandleFunc("GET /fake/state", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(world.state()) // this fails only if the caller has gone
	})
	control.HandleFunc("GET /fake/health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	control.HandleFunc("GET /fake/dump", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, cloud.Dump())
	})
	control.Handle("POST /fake/reset", command(func(*http.Request) error { return world.reset() }))
	control.Handle("DELETE /fake/faults", command(func(*http.Request) error { cloud.ClearFaults(); return nil }))
	control.Handle("POST /fake/faults", command(func(r *http.Request) error {
		fault, err := decodeFault(r.Body)
		if err == nil {
			cloud.Inject(fault)
		}
		return err
	}))
	control.Handle("POST /fake/advance", command(func(r *http.Request) error {
		by := r.URL.Query().Get("by")
		d, err := time.ParseDuration(by)
		if err != nil || d < 0 {
			return fmt.Errorf("by=%q is not a duration such as 90s", by)
		}
		cloud.Advance(d)
		return nil
	}))

	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/fake/") {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			control.ServeHTTP(w, r)
		} else {
			cloud.ServeHTTP(w, r)
		}
	})
	// Any page in a developer's browser can send requests to loopback.
	return http.NewCrossOriginProtection().Handler(limitBodies(routes))
}

// command is a control route that responds with 204, or 400 with the reason.
type command func(*http.Request) error

func (c command) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := c(r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// faultRequest is a [fake.Fault] as JSON.
type faultRequest struct {
	Op          fake.Op `json:"op,omitzero"`
	Resource    string  `json:"resource,omitzero"`
	WritesOnly  bool    `json:"writesOnly,omitzero"`
	Skip        int     `json:"skip,omitzero"`
	Count       int     `json:"count,omitzero"`
	Probability float64 `json:"probability,omitzero"`
	AfterCommit bool    `json:"afterCommit,omitzero"`

	Effect   string `json:"effect,omitzero"`
	Status   int    `json:"status,omitzero"`
	Message  string `json:"message,omitzero"`
	Duration string `json:"duration,omitzero"`
}

func decodeFault(body io.Reader) (fake.Fault, error) {
	var req faultRequest
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields() // a misspelt limit would make the rule apply to every request
	if err := decoder.Decode(&req); err != nil {
		return fake.Fault{}, fmt.Errorf("read the fault: %w", err)
	}
	effect, err := req.effect()
	fault := fake.Fault{
		Op: req.Op, Resource: req.Resource, WritesOnly: req.WritesOnly,
		Skip: req.Skip, Count: req.Count, Probability: req.Probability,
		AfterCommit: req.AfterCommit, Effect: effect,
	}
	return fault, cmp.Or(err, fault.Validate())
}

func (r faultRequest) effect() (fake.Effect, error) {
	d, err := time.ParseDuration(cmp.Or(r.Duration, "0"))
	if err != nil {
		return fake.Effect{}, err
	}
	switch r.Effect {
	case "apiError":
		return fake.APIError(r.Status, r.Message), nil
	case "gatewayText":
		return fake.GatewayText(r.Status), nil
	case "gatewayHTML":
		return fake.GatewayHTML(r.Status), nil
	case "gatewayJSON":
		return fake.GatewayJSON(r.Status), nil
	case "rateLimit":
		return fake.RateLimit(d), nil
	case "delay":
		return fake.Delay(d), nil
	case "connReset":
		return fake.ConnReset(), nil
	case "cutOff":
		return fake.CutOff(), nil
	case "landLate":
		if r.Duration == "" {
			return fake.Effect{}, errors.New("effect landLate needs a duration")
		}
		return fake.LandLate(d), nil
	case "ignoreDelete":
		return fake.IgnoreDelete(), nil
	case "failDelete":
		return fake.FailDelete(r.Message), nil
	}
	return fake.Effect{}, fmt.Errorf("effect %q is none of apiError, gatewayText, gatewayHTML, gatewayJSON, rateLimit, delay, connReset, cutOff, "+
		"landLate, ignoreDelete and failDelete", r.Effect)
}

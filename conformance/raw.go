package conformance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

// probeAgent is the User-Agent that distinguishes a probe's requests, which may
// be malformed on purpose, from the client's.
const probeAgent = "stackit-machinery-probe"

// An object is a request's JSON body.
type object = map[string]any

// A value is part of a reply's JSON. A missing field is treated as null.
type value struct{ v any }

func (v value) at(path ...string) value {
	for _, key := range path {
		fields, _ := v.v.(object)
		v = value{fields[key]}
	}
	return v
}

func (v value) text(path ...string) string {
	v = v.at(path...)
	if v.v == nil {
		return ""
	}
	return fmt.Sprint(v.v)
}

func (v value) list(path ...string) (items []value) {
	raw, _ := v.at(path...).v.([]any)
	for _, item := range raw {
		items = append(items, value{item})
	}
	return items
}

// presentFields returns the names of the given fields that are not null, joined
// by commas, or "none". A field can be a path with dots.
func (v value) presentFields(fields ...string) string {
	present := slices.DeleteFunc(slices.Clone(fields), func(f string) bool { return v.at(strings.Split(f, ".")...).v == nil })
	return cmp.Or(strings.Join(present, ", "), "none")
}

// A reply is a raw response from the API.
type reply struct {
	value
	request string
	status  int
	header  http.Header
}

func (r reply) accepted() bool  { return r.status/100 == 2 }
func (r reply) message() string { return cmp.Or(r.text("msg"), r.text("message")) }
func (r reply) id() string      { return r.text("id") }

// ok ends the case unless the request was accepted.
func (r reply) ok(t *scope) reply {
	require.True(t, r.accepted(), "%s: %d %s", r.request, r.status, r.message())
	return r
}

// outcome returns "accepted" for a 2xx status, and otherwise the status code.
func (r reply) outcome() string {
	if r.accepted() {
		return "accepted"
	}
	return strconv.Itoa(r.status)
}

// matchMessage returns the phrase if the message has it, and otherwise the message.
func (r reply) matchMessage(phrase string) string {
	if strings.Contains(strings.ToLower(r.message()), phrase) {
		return phrase
	}
	return cmp.Or(r.message(), "no message")
}

func (r reply) outcomeWithMessage(phrase string) string {
	return r.outcome() + " " + r.matchMessage(phrase)
}

func (t *scope) get(path string) reply                { return t.request(http.MethodGet, path, nil) }
func (t *scope) post(path string, body object) reply  { return t.request(http.MethodPost, path, body) }
func (t *scope) put(path string, body object) reply   { return t.request(http.MethodPut, path, body) }
func (t *scope) patch(path string, body object) reply { return t.request(http.MethodPatch, path, body) }
func (t *scope) delete(path string) reply             { return t.request(http.MethodDelete, path, nil) }

// request sends a request to a path in the project's region, or for key pairs in the
// account. It retries only if the request cannot have reached the API, or is a GET.
func (t *scope) request(method, path string, body object) (r reply) {
	var err error
	t.poll(func() bool {
		r, err = t.requestOnce(method, path, body)
		switch r.status {
		case http.StatusUnauthorized:
			must(t.suite.client.GetQuotas(t.ctx)) // The client renews its token, and the routeRecorder records it.
			return false
		case http.StatusTooManyRequests:
			return r.presentFields("code") != "none" // Only the gateway's 429 has no code.
		}
		return method != http.MethodGet || err == nil && r.status < http.StatusBadGateway
	})
	require.NoError(t, err, "%s %s", method, path)
	return r
}

func (t *scope) requestOnce(method, path string, body object) (reply, error) {
	if err := t.ctx.Err(); err != nil {
		return reply{}, err
	}
	route := t.routes.current()
	base := route.iaas
	switch {
	case strings.HasPrefix(path, balancersPath), strings.HasPrefix(path, credentialsPath):
		base = route.balancer
	case strings.HasPrefix(path, keyPairsPath):
		base = base[:strings.LastIndex(base, "/projects/")]
	}
	var payload []byte
	if body != nil {
		payload = must(json.Marshal(body))
	}
	ctx, cancel := context.WithTimeout(t.ctx, requestTimeout)
	defer cancel()
	req := must(http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(payload)))
	req.Header.Set("User-Agent", probeAgent)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if route.authorization != "" {
		req.Header.Set("Authorization", route.authorization)
	}

	start := time.Now()
	resp, err := t.routes.send(req)
	if err != nil {
		return reply{}, err
	}
	data, err := readReply(resp)
	t.timings.add(profile.Latency, time.Since(start))
	r := reply{request: method + " " + path, status: resp.StatusCode, header: resp.Header}
	_ = json.Unmarshal(data, &r.v) // A body that is not JSON has no fields, which a probe can report.
	return r, err
}

// create sends a create with the scope's labels. If that is accepted, it waits
// until the resource is listed, since lists are how the clean-up finds it.
func (t *scope) create(collection string, body object) reply {
	r := t.post(collection, t.labelled(body))
	if r.accepted() && collection != balancersPath {
		t.eventually("what was created is listed", func() bool { return t.isListed(collection, r.id()) })
	}
	return r
}

// labelled adds the scope's labels to those of the body.
func (t *scope) labelled(body object) object {
	labels, _ := body["labels"].(object)
	if labels == nil {
		labels = object{}
	}
	for key, value := range t.labels() {
		labels[key] = value
	}
	body["labels"] = labels
	return body
}

// scopedListPath returns the path that lists the scope's resources in a
// collection, with any further label selector terms.
func (t *scope) scopedListPath(collection string, terms ...string) string {
	selector := strings.Join(append([]string{runLabel + "=" + t.id, scopeLabel + "=" + t.key}, terms...), ",")
	return collection + "?label_selector=" + url.QueryEscape(selector)
}

func (t *scope) isListed(collection, id string) bool {
	return slices.ContainsFunc(t.get(t.scopedListPath(collection)).ok(t).list("items"), func(item value) bool { return item.text("id") == id })
}

// isGone reports whether the resource at path is not found or DELETED.
func (t *scope) isGone(path string) bool {
	r := t.get(path)
	return r.status == http.StatusNotFound || r.ok(t).text("status") == "DELETED"
}

// attachPublicIP attaches a public IP to a NIC, which the client cannot do.
func (t *scope) attachPublicIP(publicIPID, nicID string) reply {
	return t.patch("/public-ips/"+publicIPID, object{"networkInterface": nicID})
}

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

	"github.com/stretchr/testify/require"
)

// probeAgent tells a probe, which may be malformed on purpose, from the client's requests.
const probeAgent = "stackit-machinery-probe"

// An object is a request's JSON body.
type object = map[string]any

// A value is part of a reply's JSON. What is missing is as null.
type value struct{ v any }

func (v value) at(path ...string) value {
	for _, key := range path {
		fields, _ := v.v.(object)
		v = value{fields[key]}
	}
	return v
}

func (v value) text(path ...string) string {
	if v = v.at(path...); v.v == nil {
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

// has returns those of the fields that are not null, as an answer. A field can
// be a path with dots.
func (v value) has(fields ...string) string {
	present := slices.DeleteFunc(slices.Clone(fields), func(f string) bool { return v.at(strings.Split(f, ".")...).v == nil })
	return cmp.Or(strings.Join(present, ", "), "none")
}

// A reply is what the API said, as it said it.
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

// outcome is the reply as an answer: "accepted", or the status of a refusal.
func (r reply) outcome() string {
	if r.accepted() {
		return "accepted"
	}
	return strconv.Itoa(r.status)
}

// says returns the phrase if the message has it, and otherwise the message.
func (r reply) says(phrase string) string {
	if strings.Contains(strings.ToLower(r.message()), phrase) {
		return phrase
	}
	return cmp.Or(r.message(), "no message")
}

func (r reply) outcomeSaying(phrase string) string { return r.outcome() + " " + r.says(phrase) }

func (t *scope) get(path string) reply                { return t.ask(http.MethodGet, path, nil) }
func (t *scope) post(path string, body object) reply  { return t.ask(http.MethodPost, path, body) }
func (t *scope) put(path string, body object) reply   { return t.ask(http.MethodPut, path, body) }
func (t *scope) patch(path string, body object) reply { return t.ask(http.MethodPatch, path, body) }
func (t *scope) delete(path string) reply             { return t.ask(http.MethodDelete, path, nil) }

// ask sends a request to a path in the project's region. It tries again only
// where the API itself cannot have acted, or acting changes nothing.
func (t *scope) ask(method, path string, body object) (r reply) {
	var err error
	t.soon(func() bool {
		r, err = t.askOnce(method, path, body)
		switch r.status {
		case http.StatusUnauthorized:
			must(t.suite.client.GetQuotas(t.ctx)) // The client renews its token, and the wire sees it.
			return false
		case http.StatusTooManyRequests:
			return r.has("code") != "none" // Only the gateway's has no code.
		}
		return method != http.MethodGet || err == nil && r.status < http.StatusBadGateway
	})
	require.NoError(t, err, "%s %s", method, path)
	return r
}

func (t *scope) askOnce(method, path string, body object) (reply, error) {
	if err := t.ctx.Err(); err != nil {
		return reply{}, err
	}
	route := t.wire.current()
	base := route.iaas
	if strings.HasPrefix(path, balancersPath) {
		base = route.balancer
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

	resp, err := t.wire.send(req)
	if err != nil {
		return reply{}, err
	}
	data, err := readReply(resp)
	r := reply{request: method + " " + path, status: resp.StatusCode, header: resp.Header}
	_ = json.Unmarshal(data, &r.v) // What is not JSON has no fields, which is an answer too.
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

// own returns a collection's list, narrowed to the scope's resources and further terms.
func (t *scope) own(collection string, terms ...string) string {
	selector := strings.Join(append([]string{runLabel + "=" + t.id, scopeLabel + "=" + t.key}, terms...), ",")
	return collection + "?label_selector=" + url.QueryEscape(selector)
}

func (t *scope) isListed(collection, id string) bool {
	return slices.ContainsFunc(t.get(t.own(collection)).ok(t).list("items"), func(item value) bool { return item.text("id") == id })
}

// isGone reads a resource by its path.
func (t *scope) isGone(path string) bool {
	r := t.get(path)
	return r.status == http.StatusNotFound || r.ok(t).text("status") == "DELETED"
}

// bind attaches a public IP to a NIC, which the client cannot do.
func (t *scope) bind(publicIPID, nicID string) reply {
	return t.patch("/public-ips/"+publicIPID, object{"networkInterface": nicID})
}

package conformance

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
)

// A defect makes the fake wrong on one route: a method and the end of a path.
type defect struct {
	route string
	serve func(*exchange)
}

// An exchange is a request that a defect answers.
type exchange struct {
	cloud *fake.Cloud
	req   *http.Request
	// body is what is forwarded, and reply what is sent back. Either may be nil.
	body, reply object
	status      int
}

// forward lets the fake answer.
func (x *exchange) forward() {
	req := x.req.Clone(x.req.Context())
	payload := encode(x.body)
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(payload)), int64(len(payload))
	recorder := httptest.NewRecorder()
	x.cloud.ServeHTTP(recorder, req)
	x.status, x.reply = recorder.Code, decode(recorder.Body)
}

func encode(o object) []byte {
	if o == nil {
		return nil
	}
	return must(json.Marshal(o))
}

func decode(r io.Reader) (o object) {
	if r != nil {
		_ = json.NewDecoder(r).Decode(&o) // An empty body stays nil.
	}
	return o
}

type defectiveCloud struct {
	cloud *fake.Cloud
	route *regexp.Regexp
	serve func(*exchange)
}

// in returns the cloud with the defect. In a route, "*" is one segment.
func (d defect) in(cloud *fake.Cloud) http.RoundTripper {
	pattern := strings.NewReplacer("*", "[^/]+", " ", " .*").Replace(d.route)
	return defectiveCloud{cloud, regexp.MustCompile("^" + pattern + "$"), d.serve}
}

func (d defectiveCloud) RoundTrip(req *http.Request) (*http.Response, error) {
	if !d.route.MatchString(req.Method + " " + req.URL.Path) {
		return d.cloud.RoundTrip(req)
	}
	x := &exchange{cloud: d.cloud, req: req, body: decode(req.Body)}
	d.serve(x)
	return &http.Response{StatusCode: x.status, Body: io.NopCloser(bytes.NewReader(encode(x.reply))), Request: req}, nil
}

// editRequest changes what the fake is told.
func editRequest(route string, edit func(body object)) defect {
	return defect{route, func(x *exchange) {
		edit(x.body)
		x.forward()
	}}
}

// dropField is a backend that does not read a field of a request.
func dropField(route, field string) defect {
	return editRequest(route, func(body object) { delete(body, field) })
}

// editReply changes what the fake says when it succeeds.
func editReply(route string, edit func(reply object)) defect {
	return defect{route, func(x *exchange) {
		if x.forward(); x.status/100 == 2 {
			edit(x.reply)
		}
	}}
}

// ignore accepts a request and does nothing.
func ignore(route string) defect {
	return defect{route, func(x *exchange) { x.status = http.StatusAccepted }}
}

// replaceStatus responds with the status to where the fake's status is from.
func replaceStatus(route string, from, to int) defect {
	return defect{route, func(x *exchange) {
		if x.forward(); x.status == from {
			x.status = to
			if to/100 == 2 {
				x.reply = x.body
			}
		}
	}}
}

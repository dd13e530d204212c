package transport

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/sentinel"
)

var errForeignReply = errors.New("the reply is not the API's own")

// classify explains a reply whose status is not 2xx.
func classify(req Request, status int, body []byte) *Error {
	message, own := readMessage(req.Service, status, body)
	e := &Error{Status: status, Message: message, sent: true}
	edge := status == http.StatusUnauthorized || status == http.StatusTooManyRequests

	var kind error
	if own || edge || status == http.StatusForbidden {
		kind = kindOfMessage(req, status, message)
	}
	switch {
	case kind != nil:
	case own || edge:
		kind = kindOfStatus(req, status, message)
	default:
		kind, e.Cause = sentinel.ErrUnavailable, errForeignReply
	}
	e.Kinds = []error{kind}
	if errors.Is(kind, sentinel.ErrInUse) && status == http.StatusConflict {
		e.Kinds = append(e.Kinds, sentinel.ErrConflict)
	}
	return e
}

// readMessage returns the message of an error body, and whether the body has
// the service's own format. A page that is not JSON gives no message, since its
// text changes from one request to the next and may repeat the request.
func readMessage(service Service, status int, body []byte) (message string, own bool) {
	var e struct {
		Code    *int   `json:"code"`
		Msg     string `json:"msg"`
		Message string `json:"message"`
		Error   string `json:"error"`
	}
	if json.Unmarshal(body, &e) != nil {
		// The balancer's quota is a 429 whose format is not specified.
		if text := string(body); status == http.StatusTooManyRequests && Exhaustion(text) != nil {
			return text, false
		}
		return "", false
	}
	switch {
	case service == IaaS && e.Code != nil && e.Msg != "":
		return e.Msg, true
	case service == LoadBalancer && e.Code != nil && e.Message != "":
		return e.Message, true
	case service == Token && e.Error != "":
		return e.Error, true
	}
	return e.Message, false
}

func kindOfStatus(req Request, status int, message string) error {
	switch {
	case status == http.StatusTooManyRequests:
		return sentinel.ErrRateLimited
	case status >= 500, status < 400, status == http.StatusRequestTimeout:
		return sentinel.ErrUnavailable
	case status == http.StatusUnauthorized, req.Service == Token:
		return sentinel.ErrUnauthenticated
	case status == http.StatusForbidden:
		return sentinel.ErrForbidden
	case status == http.StatusNotFound:
		return kindOfAbsence(req, message)
	case status == http.StatusConflict && req.Method == http.MethodDelete:
		return sentinel.ErrInUse
	case status == http.StatusConflict, status == http.StatusGone, status == http.StatusPreconditionFailed:
		return sentinel.ErrConflict
	}
	return sentinel.ErrInvalid
}

// kindOfAbsence decides what a 404 is about. The API uses the status for the
// subject, for the project, and for anything that the body refers to.
func kindOfAbsence(req Request, message string) error {
	named := absenceNamed(strings.ToLower(message))
	switch {
	case slices.Contains(req.Absent, named):
		return named
	case errors.Is(named, sentinel.ErrProjectUnavailable), errors.Is(named, sentinel.ErrUnavailable):
		return named
	case named == nil && len(req.Absent) > 0:
		return req.Absent[0]
	case named == nil && req.Method == http.MethodGet:
		// The URL names nothing but the project and the region.
		return sentinel.ErrProjectUnavailable
	}
	return sentinel.ErrMissingReference
}

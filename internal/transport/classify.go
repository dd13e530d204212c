package transport

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/kind"
	"github.com/stackit-machinery/machinery/internal/sentinel"
)

var errForeignReply = errors.New("the reply is not the API's own")

// classify returns the error for a reply whose status is not 2xx.
func classify(req Request, status int, rawBody []byte) *Error {
	body := parseErrorBody(req.Service, rawBody)
	e := &Error{Status: status, Message: body.reason, sent: true}

	var match error
	if body.format == serviceJSON || canBeRefusal(status) {
		match = sentinelOfMessage(req, status, body.reason)
	}
	switch {
	case match != nil:
	case statusIsTrusted(status, body.format):
		match = sentinelOfStatus(req, status, body.reason)
	default:
		match, e.Cause = sentinel.ErrUnavailable, errForeignReply
	}
	e.Kinds = []error{match}
	if errors.Is(match, sentinel.ErrInUse) && status == http.StatusConflict {
		e.Kinds = append(e.Kinds, sentinel.ErrConflict)
	}
	return e
}

// canBeRefusal reports whether a gateway can refuse a request with this status.
// Its 404 and 410 only say that it has lost the route.
func canBeRefusal(status int) bool {
	return status/100 == 4 && status != http.StatusNotFound && status != http.StatusGone
}

// statusIsTrusted reports whether a reply's status means what it says. Gateways
// in trouble serve pages and plain text under any status, while their refusals
// come in JSON. A 401 or 429 is a refusal in any format.
func statusIsTrusted(status int, format bodyFormat) bool {
	switch format {
	case serviceJSON:
		return true
	case otherJSON:
		return canBeRefusal(status)
	}
	return status == http.StatusUnauthorized || status == http.StatusTooManyRequests
}

func sentinelOfStatus(req Request, status int, message string) error {
	switch {
	case status == http.StatusTooManyRequests:
		return sentinel.ErrRateLimited
	case status >= 500, status < 400, status == http.StatusRequestTimeout:
		return sentinel.ErrUnavailable
	case status == http.StatusUnauthorized, req.Service == Token:
		return sentinel.ErrUnauthenticated
	case status == http.StatusForbidden:
		return sentinel.ErrForbidden
	case status == http.StatusRequestEntityTooLarge && req.TooLargeIsQuota:
		return sentinel.ErrQuotaExceeded
	case status == http.StatusNotFound:
		return sentinelOf404(req, message)
	case status == http.StatusConflict && req.Method == http.MethodDelete:
		return sentinel.ErrInUse
	case status == http.StatusConflict, status == http.StatusGone, status == http.StatusPreconditionFailed:
		return sentinel.ErrConflict
	}
	return sentinel.ErrInvalid
}

// sentinelOf404 decides what a 404 is about. The API uses the status for the
// subject, for the project, and for anything that the body refers to.
func sentinelOf404(req Request, message string) error {
	missing := missingThing(strings.ToLower(message))
	switch {
	case slices.ContainsFunc(req.Subjects, func(k *kind.Kind) bool { return errors.Is(missing, k.NotFound) }):
		return missing
	case errors.Is(missing, sentinel.ErrProjectUnavailable), errors.Is(missing, sentinel.ErrUnavailable):
		return missing
	case missing == nil && len(req.Subjects) > 0:
		return req.Subjects[0].NotFound
	case missing == nil && req.Method == http.MethodGet:
		// The URL names nothing but the project and the region.
		return sentinel.ErrProjectUnavailable
	}
	return sentinel.ErrMissingReference
}

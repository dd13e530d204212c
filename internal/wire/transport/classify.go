package transport

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

var errForeignReply = errors.New("the reply is not the API's own")

// classify returns the error for a reply whose status is not 2xx.
func classify(req Request, status int, rawBody []byte) *Error {
	body := parseErrorBody(req.Service, rawBody)
	e := &Error{Status: status, Message: body.reason, mayHaveApplied: !isRefusal(status, body.format)}

	match := sentinelOfMessage(req, status, body.reason)
	if !messageIsTrusted(status, body.format, match) {
		match = nil
	}
	switch {
	case match != nil:
	case statusIsTrusted(status, body.format):
		match = sentinelOfStatus(req, status, body.reason)
	default:
		match = sentinel.ErrUnavailable
		e.Cause = errForeignReply
	}
	e.Kinds = []error{match}
	e.isFromGateway = body.format != serviceJSON
	e.isOperationLimit = errors.Is(match, sentinel.ErrRateLimited) && body.format == serviceJSON
	if errors.Is(match, sentinel.ErrInUse) && status == http.StatusConflict {
		e.Kinds = append(e.Kinds, sentinel.ErrConflict)
	}
	if status >= http.StatusInternalServerError && errors.Is(match, sentinel.ErrResourceExhausted) {
		e.Kinds = append(e.Kinds, sentinel.ErrUnavailable)
	}
	return e
}

// isRefusal reports whether a reply proves that its request was not carried out. The words play
// no part: a service can fail half-way through a create, and then say that it lacks capacity.
func isRefusal(status int, format bodyFormat) bool {
	return status/100 == 4 && !isCutShort(status) && statusIsTrusted(status, format)
}

// statusClientClosedRequest is what proxies and gRPC gateways answer for a cancelled request.
const statusClientClosedRequest = 499

// isCutShort reports whether a status says that somebody stopped waiting for the request, which
// may have been carried out all the same.
func isCutShort(status int) bool {
	return status == http.StatusRequestTimeout || status == statusClientClosedRequest
}

// refusalStatuses are those with which a gateway turns a request away before the API sees
// it. Any other, such as its 404 for a lost route or a 499, says nothing about the outcome.
var refusalStatuses = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusConflict,
	http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusUnsupportedMediaType,
	http.StatusUnprocessableEntity, http.StatusTooManyRequests, http.StatusRequestHeaderFieldsTooLarge,
}

// messageIsTrusted reports whether a reply means what its message matches. Plain text is
// trusted only with words that a proxy would not use for its own trouble.
func messageIsTrusted(status int, format bodyFormat, match error) bool {
	return format == serviceJSON || slices.Contains(refusalStatuses, status) &&
		(format == otherJSON || sentinel.IsAny(match, sentinel.ErrQuotaExceeded, ErrNotEnabled))
}

// statusIsTrusted reports whether a reply means what its status says. A gateway in trouble
// serves pages and plain text under any status, while its refusals come in JSON. A 401, a 413
// and a 429 are refusals in any format.
func statusIsTrusted(status int, format bodyFormat) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		return true
	}
	return format == serviceJSON || format == otherJSON && slices.Contains(refusalStatuses, status)
}

func sentinelOfStatus(req Request, status int, message string) error {
	switch {
	case status == http.StatusTooManyRequests:
		return sentinel.ErrRateLimited
	case status >= 500, status < 400, isCutShort(status):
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
	namesSubject := slices.ContainsFunc(req.Subjects, func(k *kind.Kind) bool { return errors.Is(missing, k.NotFound) })
	switch {
	case namesSubject && req.raw != nil && req.raw.hasSeveralIDs():
		// Both may exist: "NIC a is not attached to server b". And a "security group rule" is no group.
		return errSomethingNotFound
	case namesSubject:
		return missing
	case errors.Is(missing, sentinel.ErrProjectUnavailable), errors.Is(missing, sentinel.ErrUnavailable):
		return missing
	case req.raw != nil:
		return req.raw.sentinelOfUnnamed404(req, missing, strings.ToLower(message))
	case missing == nil && len(req.Subjects) > 0:
		return req.Subjects[0].NotFound
	case missing == nil && req.Method == http.MethodGet:
		// The URL names nothing but the project and the region.
		return sentinel.ErrProjectUnavailable
	}
	return sentinel.ErrMissingReference
}

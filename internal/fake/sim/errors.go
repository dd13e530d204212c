package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
)

// apiError is an error response from one of the APIs.
type apiError struct {
	status int
	msg    string
	// These are set where the status does not imply the code.
	grpcCode  int
	oauthCode string
}

func (e *apiError) Error() string { return e.msg }

func newAPIError(status int, format string, args ...any) *apiError {
	return &apiError{status: status, msg: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return newAPIError(http.StatusBadRequest, format, args...)
}

func conflict(format string, args ...any) error {
	return newAPIError(http.StatusConflict, format, args...)
}

func notFound(kind string) error {
	return newAPIError(http.StatusNotFound, "resource not found: %s", kind)
}

// oauthBadRequest is the code of a token error that is not in OAuth's form.
const oauthBadRequest = "Bad Request"

var errInvalidUUID = invalid("invalid uuid")

// service is one of the APIs. Each has its own form of error.
type service int

const (
	iaasAPI service = iota
	balancerAPI
	tokenAPI
)

const (
	grpcUnknown       = 2
	grpcAlreadyExists = 6
)

var grpcCodes = map[int]int{
	http.StatusBadRequest:          3,  // INVALID_ARGUMENT
	http.StatusGatewayTimeout:      4,  // DEADLINE_EXCEEDED
	http.StatusNotFound:            5,  // NOT_FOUND
	http.StatusForbidden:           7,  // PERMISSION_DENIED
	http.StatusTooManyRequests:     8,  // RESOURCE_EXHAUSTED
	http.StatusGone:                9,  // FAILED_PRECONDITION
	http.StatusConflict:            10, // ABORTED
	http.StatusNotImplemented:      12, // UNIMPLEMENTED
	http.StatusInternalServerError: 13, // INTERNAL
	http.StatusServiceUnavailable:  14, // UNAVAILABLE
	http.StatusUnauthorized:        16, // UNAUTHENTICATED
}

func (s service) errorReply(err error) reply {
	e, ok := errors.AsType[*apiError](err)
	if !ok {
		e = newAPIError(http.StatusInternalServerError, "%v", err)
	}
	switch s {
	case balancerAPI:
		return jsonReply(e.status, struct {
			Code    int        `json:"code"`
			Message string     `json:"message"`
			Details []struct{} `json:"details"`
		}{Code: cmp.Or(e.grpcCode, grpcCodes[e.status], grpcUnknown), Message: e.msg, Details: []struct{}{}})
	case tokenAPI:
		if e.oauthCode == oauthBadRequest {
			return jsonReply(e.status, map[string]any{"status": e.status, "error": e.oauthCode, "message": e.msg})
		}
		body := struct {
			Error       string `json:"error"`
			Description string `json:"error_description,omitempty"`
		}{Error: e.msg}
		if e.oauthCode != "" {
			body.Error = e.oauthCode
			body.Description = e.msg
		}
		return jsonReply(e.status, body)
	default:
		return jsonReply(e.status, struct {
			Code int    `json:"code"`
			Msg  string `json:"msg"`
		}{e.status, e.msg})
	}
}

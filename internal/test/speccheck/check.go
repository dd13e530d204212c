package speccheck

import (
	"context"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// An exchange is a request and its reply.
type exchange struct {
	request     *http.Request
	requestBody []byte
	// status is zero if there is no reply to check.
	status    int
	replyType string
	replyBody []byte
}

// A side is one half of an exchange.
type side string

const (
	request side = "request"
	reply   side = "reply"
)

// A violation is one way in which an exchange differs from the OpenAPI files.
// It quotes no value but a label's, since a body may hold user data.
type violation struct {
	operation string
	side      side
	problem   string
}

func (v violation) String() string { return fmt.Sprintf("%s %s: %s", v.operation, v.side, v.problem) }

// check returns the exchange's operation, which is empty if it has none.
func (a *api) check(x exchange) (operation string, violations []violation) {
	route, params := a.find(x.request.Method, x.request.URL.Path)
	if route == nil {
		return "", []violation{{x.request.Method + " " + x.request.URL.Path, request, "no such route"}}
	}
	operation = route.Operation.OperationID
	add := func(s side, problems []string) {
		for _, problem := range problems {
			violations = append(violations, violation{operation: operation, side: s, problem: problem})
		}
	}
	add(request, checkParameters(route, params, x.request))
	add(request, checkRequestBody(route.Operation, x))
	if x.status != 0 {
		add(reply, checkReply(route.Operation, x))
	}
	return operation, violations
}

func checkParameters(route *routers.Route, params map[string]string, req *http.Request) (problems []string) {
	declared := slices.Concat(route.PathItem.Parameters, route.Operation.Parameters)
	for name := range req.URL.Query() {
		if declared.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			problems = append(problems, "unknown query parameter "+name)
		}
	}
	input := &openapi3filter.RequestValidationInput{
		Request: req, PathParams: params, Route: route, Options: &openapi3filter.Options{SkipSettingDefaults: true},
	}
	for _, parameter := range declared {
		if openapi3filter.ValidateParameter(context.Background(), input, parameter.Value) != nil {
			problems = append(problems, "missing or malformed parameter "+parameter.Value.Name)
		}
	}
	return problems
}

func checkRequestBody(op *openapi3.Operation, x exchange) []string {
	var content openapi3.Content
	if op.RequestBody != nil {
		content = op.RequestBody.Value.Content
		if len(x.requestBody) == 0 && !op.RequestBody.Value.Required {
			return nil
		}
	}
	return checkBody(request, content, x.request.Header.Get("Content-Type"), x.requestBody)
}

func checkReply(op *openapi3.Operation, x exchange) []string {
	response := op.Responses.Status(x.status)
	// The load balancer's file lists most errors without a body, and gives their
	// common form as the default.
	if x.status >= http.StatusBadRequest && (response == nil || len(response.Value.Content) == 0) {
		response = op.Responses.Default()
	}
	if response == nil {
		return []string{fmt.Sprint("undeclared status ", x.status)}
	}
	return checkBody(reply, response.Value.Content, x.replyType, x.replyBody)
}

func checkBody(s side, content openapi3.Content, contentType string, body []byte) []string {
	mediaType, _, _ := mime.ParseMediaType(contentType) // A malformed type is reported as undeclared.
	media := content[mediaType]
	switch {
	case len(content) == 0 && len(body) == 0:
		return nil
	case len(content) == 0:
		return []string{"a body where none is declared"}
	case len(body) == 0:
		return []string{"no body"}
	case media == nil:
		return []string{fmt.Sprintf("undeclared content type %q", mediaType)}
	}
	var value any
	if json.Unmarshal(body, &value) != nil {
		return []string{"a body that is not JSON"}
	}
	return checkValue(s, media.Schema.Value, value)
}

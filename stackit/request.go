package stackit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Request is a call of STACKIT's API for which the [Client] has no method: see [Client.Do].
type Request struct {
	// Method is GET, POST, PUT, PATCH or DELETE, in any letter case. The default is GET.
	Method string
	// Base is what Path starts from. The default is [BaseIaaS].
	Base RequestBase
	// Path is such as "/backups", and cannot leave Base. Its segments consist of letters, digits
	// and "-._~@:+", and none may be empty or only dots.
	Path string
	// Query is optional. Unlike Body, it may appear in an error.
	Query url.Values
	// Body is sent as JSON, and must be an object or an array. A []byte is taken to be JSON
	// already. With nil, there is no body.
	Body any
}

// A RequestBase is the part of an API that a [Request] goes to. Each is within the Client's project.
type RequestBase int

const (
	// BaseIaaS is /v2/projects/{project}/regions/{region} of the IaaS API.
	BaseIaaS RequestBase = iota
	// BaseLoadBalancer is the same path of the load balancer API.
	BaseLoadBalancer
	// BaseProject is /v2/projects/{project} of the IaaS API, without its regions. With an
	// empty Path, it is the project's own details.
	BaseProject
)

// Do sends a request for which the Client has no method, and decodes the JSON of the answer into
// reply. That is a pointer, or nil to drop the answer. An answer without content leaves it as it is.
//
// The request has the token, the rate limit, the back-off, the observer and the errors of any other, and
// [Config.ReadOnly] lets only a GET pass. It has nothing else of the Client's care: it can make a
// duplicate, or delete what another call needs.
//
// A GET, a PUT or a DELETE is repeated after a transient failure. A POST or a PATCH is repeated only if it
// was refused or never sent. If it may have been carried out, the result is [ErrOutcomeUnknown], for
// which [IsRetryable] is then false: find out what happened before you send it again.
//
// [ErrNotFound] means that what Path names does not exist, for a DELETE too. If Path has two IDs, that may
// be only the link between them, so the error names no kind. A 404 about the project is
// [ErrProjectUnavailable], and one about anything else is [ErrMissingReference]. A bad Request is
// [ErrInvalid], and is not sent. An answer that does not fit reply is ErrInvalid too, though the
// request has succeeded.
//
// No error or log holds either body. The values of Body are removed from the API's message.
func (c *Client) Do(ctx context.Context, req Request, reply any) (err error) {
	var in check.Input
	raw := req.checked(&in)
	checkReply(&in, reply)
	ctx, end := c.observers.begin(ctx, "Do", describeRaw(raw), ErrNotFound)
	defer end(&err)
	if err := in.Err(); err != nil {
		return err
	}

	var decodeErr error
	raw.OnReply = func(body []byte) { decodeErr = decodeReply(body, reply) }
	switch req.Base {
	case BaseIaaS:
		err = c.iaas.SendRaw(ctx, raw)
	case BaseLoadBalancer:
		err = c.nlb.SendRaw(ctx, raw)
	case BaseProject:
		err = c.iaas.SendRawToProject(ctx, raw)
	}
	if err != nil {
		return err
	}
	return decodeErr
}

// describeRaw names a request in an error, unless its method or its path is invalid.
func describeRaw(raw transport.Raw) string {
	if raw.Method == "" || raw.Segments == nil {
		return ""
	}
	return raw.Method + " " + check.QuoteIfNeeded("/"+strings.Join(raw.Segments, "/"))
}

func checkReply(in *check.Input, reply any) {
	value := reflect.ValueOf(reply)
	if reply != nil && (value.Kind() != reflect.Pointer || value.IsNil()) {
		in.Fail("reply", "must be nil or point to a value, and is a %T that does not", reply)
	}
}

// decodeReply does not pass on the decoder's error, which may quote the body's values and keys.
func decodeReply(body []byte, reply any) error {
	if reply == nil {
		return nil
	}
	err := json.Unmarshal(body, reply)
	if err == nil {
		return nil
	}
	reason := "a value was refused by its type"
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if ok {
		reason = fmt.Sprintf("the value near byte %d is no %s", mismatch.Offset, mismatch.Type)
	}
	return fmt.Errorf("%w: the request has succeeded, but its answer does not fit a %T: %s", ErrInvalid, reply, reason)
}

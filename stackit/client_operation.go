package stackit

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Each exported method of Client is one operation: it is reported to the observers once,
// and its error is an *Error. So exported methods never call each other.

type observers []Observer

// begin starts an operation. The method must defer end with its error result.
func (all observers) begin(ctx context.Context, name, subject string) (_ context.Context, end func(*error)) {
	for _, o := range all {
		if o.OperationStart != nil {
			if traced := o.OperationStart(ctx, name); traced != nil {
				ctx = traced
			}
		}
	}
	start := time.Now()
	ctx = transport.WithTally(ctx)
	return ctx, func(err *error) {
		*err = newError(name, subject, *err)
		totals := transport.TallyOf(ctx).Totals()
		op := Operation{
			Name: name, Resource: subject, Duration: time.Since(start),
			Attempts: totals.Attempts, Retries: totals.Retries, Throttled: totals.Throttled,
			Err: *err, ErrorClass: errorClass(*err),
		}
		for _, o := range all {
			if o.OperationEnd != nil {
				o.OperationEnd(ctx, op)
			}
		}
	}
}

func (all observers) attemptEnded(ctx context.Context, a transport.Attempt) {
	for _, o := range all {
		if o.AttemptEnd != nil {
			o.AttemptEnd(ctx, Attempt{
				Service: string(a.Service), Name: a.Name, Method: a.Method,
				StatusCode: a.Status, RequestID: a.RequestID, TraceID: a.TraceID, BytesReceived: a.Received,
				Duration: a.Duration, Retries: a.Retries, Throttled: a.Throttled,
				Err: newError(a.Name, "", a.Err), ErrorClass: errorClass(a.Err),
			})
		}
	}
}

// An idArgument is the checked argument of a method such as GetServer.
type idArgument struct {
	id string
	// subject describes the resource as the caller named it.
	subject string
	// err is why the argument is invalid, if it is.
	err error
}

func uuidOf(kind ResourceKind, id string) idArgument {
	var in check.Input
	return idArgument{in.ID("id", id), kind.describe(id), in.Err()}
}

// getOperation runs a method whose one argument is an ID, and that returns a resource.
func getOperation[R any](ctx context.Context, o observers, name string, arg idArgument, get func(context.Context, string) (R, error)) (r R, err error) {
	ctx, end := o.begin(ctx, name, arg.subject)
	defer end(&err)
	if arg.err != nil {
		return r, arg.err
	}
	return get(ctx, arg.id)
}

// idOperation is getOperation for a method that returns only an error.
func idOperation(ctx context.Context, o observers, name string, arg idArgument, do func(context.Context, string) error) error {
	_, err := getOperation(ctx, o, name, arg, func(ctx context.Context, id string) (struct{}, error) { return struct{}{}, do(ctx, id) })
	return err
}

// listOperation runs a List method.
func listOperation[R resource](ctx context.Context, o observers, name string, filter Filter, list listFunc[R]) (_ []R, err error) {
	ctx, end := o.begin(ctx, name, "")
	defer end(&err)
	var in check.Input
	if filter.check(&in); in.Err() != nil {
		return nil, in.Err()
	}
	listed, err := list(ctx, query{labels: filter.Labels})
	return keepNamed(listed, filter.Name), err
}

// validate turns the results of a spec's checked method into the result of its Validate.
func validate[Spec any](_ Spec, err error) error { return newError("Validate", "", err) }

package stackit

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Each exported method of Client is one operation: it is reported to the observers once,
// and its error is an *Error. So exported methods never call each other.

type observers []Observer

// begin starts an operation. The method must defer end with its error result. mayBeAbsent holds the "not
// found" errors of the resources that the caller has named. Any other "not found" becomes
// ErrMissingReference.
func (all observers) begin(ctx context.Context, name, subject string, mayBeAbsent ...error) (_ context.Context, end func(*error)) {
	for _, o := range all {
		if o.OperationStart != nil {
			traced := o.OperationStart(ctx, name)
			if traced != nil {
				ctx = traced
			}
		}
	}
	start := time.Now()
	ctx = transport.WithTally(ctx)
	return ctx, func(err *error) {
		*err = newError(name, subject, onlyAbsenceOf(mayBeAbsent, *err))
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
	kind *kind.Kind
	id   string
	// subject describes the resource as the caller named it.
	subject string
	// err is why the argument is invalid, if it is.
	err error
}

// absences returns the "not found" that a call with this argument may return.
func (a idArgument) absences() []error {
	if a.kind == nil {
		return nil
	}
	return []error{a.kind.NotFound}
}

func uuidOf(k *kind.Kind, id string) idArgument {
	var in check.Input
	cleanID := in.ID("id", id)
	return idArgument{kind: k, id: cleanID, subject: describe(k, id), err: in.Err()}
}

// nameOf is uuidOf for a kind whose ID must follow a rule.
func nameOf(k *kind.Kind, field, name string, checkName func(in *check.Input, field, name string)) idArgument {
	var in check.Input
	checkName(&in, field, name)
	return idArgument{kind: k, id: name, subject: describe(k, name), err: in.Err()}
}

// getOperation runs a method whose one argument is an ID, and that returns a resource.
func getOperation[R any](ctx context.Context, o observers, name string, arg idArgument, get func(context.Context, string) (R, error)) (r R, err error) {
	ctx, end := o.begin(ctx, name, arg.subject, arg.kind.NotFound)
	defer end(&err)
	if arg.err != nil {
		return r, arg.err
	}
	return get(ctx, arg.id)
}

// readyOperation runs a method that waits for a resource to be ready.
func readyOperation[R interface{ Ready() bool }](ctx context.Context, o observers, name string, arg idArgument, c *engine.Collection[R]) (R, error) {
	return getOperation(ctx, o, name, arg, func(ctx context.Context, id string) (R, error) { return c.WaitReady(ctx, id, R.Ready) })
}

// deleteOperation runs a method whose one argument is an ID, and that succeeds if that is absent.
func deleteOperation(ctx context.Context, o observers, name string, arg idArgument, do func(context.Context, string) error) (err error) {
	ctx, end := o.begin(ctx, name, arg.subject)
	defer end(&err)
	if arg.err != nil {
		return arg.err
	}
	return do(ctx, arg.id)
}

// listOperation runs a List method.
func listOperation[R any](ctx context.Context, o observers, name string, filter Filter, list engine.ListFunc[R]) (_ []R, err error) {
	ctx, end := o.begin(ctx, name, "")
	defer end(&err)
	var in check.Input
	filter.check(&in)
	if err := in.Err(); err != nil {
		return nil, err
	}
	return list(ctx, engine.Query{Labels: filter.Labels, Name: filter.Name})
}

// ensureOperation runs an Ensure method. checkSpec returns the spec cleaned, and describeSpec turns
// that into the engine's form.
func ensureOperation[Spec, R any](
	ctx context.Context, o observers, name, subject string, c *engine.Collection[R],
	checkSpec func() (Spec, error), describeSpec func(Spec) engine.Spec[R],
) (none R, _ Change, err error) {
	ctx, end := o.begin(ctx, name, describe(c.Kind(), subject), c.Kind().NotFound)
	defer end(&err)
	spec, err := checkSpec()
	if err != nil {
		return none, Unchanged, err
	}
	return changeOf(c.Ensure(ctx, describeSpec(spec)))
}

// validate turns the results of a spec's checked method into the result of its Validate.
func validate[Spec any](_ Spec, err error) error { return newError("Validate", "", err) }

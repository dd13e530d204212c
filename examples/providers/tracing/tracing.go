// Package tracing is an example of a [stackit.Observer] that makes OpenTelemetry spans: one for each
// call of the client, with a child for each of its HTTP requests.
package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/stackit-machinery/machinery/stackit"
)

// NewObserver returns an Observer for [stackit.Config]. A request that several calls share is the
// child of one of them.
func NewObserver(provider trace.TracerProvider) stackit.Observer {
	tracer := provider.Tracer("github.com/stackit-machinery/machinery")
	return stackit.Observer{
		OperationStart: func(ctx context.Context, name string) context.Context {
			ctx, _ = tracer.Start(ctx, "stackit."+name) // OperationEnd ends it.
			return ctx
		},
		OperationEnd: func(ctx context.Context, op stackit.Operation) {
			span := trace.SpanFromContext(ctx)
			span.SetAttributes(attribute.String("stackit.resource", op.Resource), attribute.Int("stackit.requests", op.Attempts))
			end(span, op.Err, op.ErrorClass)
		},
		// A request is reported once it has ended, so its span starts in the past.
		AttemptEnd: func(ctx context.Context, a stackit.Attempt) {
			_, span := tracer.Start(ctx, a.Name, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(time.Now().Add(-a.Duration)))
			span.SetAttributes(attribute.String("http.request.method", a.Method), attribute.Int("http.request.resend_count", a.Retries))
			if a.StatusCode != 0 {
				span.SetAttributes(attribute.Int("http.response.status_code", a.StatusCode), attribute.String("stackit.request_id", a.RequestID))
			}
			end(span, a.Err, a.ErrorClass)
		},
	}
}

func end(span trace.Span, err error, class string) {
	if err != nil {
		span.SetAttributes(attribute.String("error.type", class))
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

package stackit

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// logTo returns an Observer that writes to logger, which may be nil.
func logTo(logger *slog.Logger) Observer {
	if logger == nil {
		return Observer{}
	}
	log := func(ctx context.Context, message string, err error, class string, duration, throttled time.Duration, attrs ...slog.Attr) {
		level := slog.LevelDebug
		attrs = append(attrs, slog.Duration("duration", duration), slog.Duration("throttled", throttled))
		if err != nil {
			attrs = append(attrs, slog.String("class", class), slog.String("error", err.Error()))
			if !isRoutine(ctx, err) {
				level = slog.LevelWarn
			}
		}
		logger.LogAttrs(ctx, level, message, attrs...)
	}
	return Observer{
		OperationEnd: func(ctx context.Context, op Operation) {
			log(ctx, "stackit operation", op.Err, op.ErrorClass, op.Duration, op.Throttled,
				slog.String("operation", op.Name), slog.String("resource", op.Resource),
				slog.Int("attempts", op.Attempts), slog.Int("retries", op.Retries))
		},
		AttemptEnd: func(ctx context.Context, a Attempt) {
			log(ctx, "stackit request", a.Err, a.ErrorClass, a.Duration, a.Throttled,
				slog.String("service", a.Service), slog.String("call", a.Name), slog.Int("status", a.StatusCode),
				slog.String("request_id", a.RequestID), slog.String("trace_id", a.TraceID), slog.Int("retries", a.Retries))
		},
	}
}

// logFallbackTo returns nil if logger is.
func logFallbackTo(logger *slog.Logger) func(ctx context.Context, balancer, reason string) {
	if logger == nil {
		return nil
	}
	return func(ctx context.Context, balancer, reason string) {
		logger.LogAttrs(ctx, slog.LevelWarn, "stackit cannot update the whole load balancer, so another process may overwrite changes of its pools",
			slog.String("resource", describe(kind.LoadBalancer, balancer)), slog.String("reason", reason))
	}
}

// isRoutine reports whether a failure is part of a controller's normal work.
func isRoutine(ctx context.Context, err error) bool {
	isDoneWithout := errors.Is(err, ErrForbidden) && transport.HasOptionalAccess(ctx)
	return isDoneWithout || sentinel.IsAny(err, ErrNotFound, ErrNotReady, context.Canceled)
}

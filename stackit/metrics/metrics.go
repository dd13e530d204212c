// Package metrics reports the work of stackit clients to Prometheus.
//
// An operation is a call of a client's method, and a request is one HTTP attempt:
//
//	stackit_operation_duration_seconds{operation, result}     histogram
//	stackit_operation_retries_total{operation}                counter
//	stackit_operation_throttled_seconds_total{operation}      counter
//	stackit_request_duration_seconds{service, call, result}   histogram
//	stackit_requests_total{service, call, code}               counter
//	stackit_request_retries_total{service, call}              counter
//	stackit_request_throttled_seconds_total{service, call}    counter
//	stackit_request_received_bytes_total{service, call}       counter
//
// The result is "success" or the error's class, and the code is the HTTP status,
// or "0" if there was no reply. No label holds an ID, a name or a project.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stackit-machinery/machinery/stackit"
)

// NewObserver registers the collectors and returns an Observer for
// [stackit.Config] that updates them. Any number of clients can share it.
// Calling it again with the same registerer reuses the registered collectors.
func NewObserver(registerer prometheus.Registerer) (stackit.Observer, error) {
	if registerer == nil {
		return stackit.Observer{}, errors.New("metrics: the registerer is nil")
	}
	r := &registrar{Registerer: registerer}
	var (
		operations = r.histogram("operation_duration_seconds", "Time taken by calls of the client's methods, waits included.",
			[]float64{0.05, 0.25, 1, 5, 15, 60, 120, 300, 900, 3000}, "operation", "result")
		operationRetries   = r.counter("operation_retries_total", "Times that an operation started a request over.", "operation")
		operationThrottled = r.counter("operation_throttled_seconds_total",
			"Time that operations waited for the back-off, the rate limit or a free slot.", "operation")

		requests = r.histogram("request_duration_seconds", "Time taken by HTTP requests.",
			[]float64{0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30}, "service", "call", "result")
		requestCodes     = r.counter("requests_total", "HTTP requests, by status.", "service", "call", "code")
		requestRetries   = r.counter("request_retries_total", "HTTP requests that followed a failed attempt.", "service", "call")
		requestThrottled = r.counter("request_throttled_seconds_total", "Time that HTTP requests waited to be sent.", "service", "call")
		requestBytes     = r.counter("request_received_bytes_total", "Bytes of replies.", "service", "call")
	)
	if r.err != nil {
		return stackit.Observer{}, fmt.Errorf("metrics: %w", r.err)
	}
	return stackit.Observer{
		OperationEnd: func(_ context.Context, op stackit.Operation) {
			operations.WithLabelValues(op.Name, result(op.ErrorClass)).Observe(op.Duration.Seconds())
			operationRetries.WithLabelValues(op.Name).Add(float64(op.Retries))
			operationThrottled.WithLabelValues(op.Name).Add(op.Throttled.Seconds())
		},
		AttemptEnd: func(_ context.Context, a stackit.Attempt) {
			requests.WithLabelValues(a.Service, a.Name, result(a.ErrorClass)).Observe(a.Duration.Seconds())
			requestCodes.WithLabelValues(a.Service, a.Name, strconv.Itoa(a.StatusCode)).Inc()
			requestRetries.WithLabelValues(a.Service, a.Name).Add(float64(min(a.Retries, 1)))
			requestThrottled.WithLabelValues(a.Service, a.Name).Add(a.Throttled.Seconds())
			requestBytes.WithLabelValues(a.Service, a.Name).Add(float64(a.BytesReceived))
		},
	}, nil
}

func result(errorClass string) string { return cmp.Or(errorClass, "success") }

const namespace = "stackit"

// A registrar collects the errors of several registrations.
type registrar struct {
	prometheus.Registerer
	err error
}

func (r *registrar) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return register(r, prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels))
}

func (r *registrar) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	opts := prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}
	return register(r, prometheus.NewHistogramVec(opts, labels))
}

// register registers collector and returns it. If an equal collector is already
// registered, it returns that one instead.
func register[C prometheus.Collector](r *registrar, collector C) C {
	err := r.Register(collector)
	already, ok := errors.AsType[prometheus.AlreadyRegisteredError](err)
	if ok {
		existing, ok := already.ExistingCollector.(C)
		if ok {
			return existing
		}
	}
	r.err = errors.Join(r.err, err)
	return collector
}

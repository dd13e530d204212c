package tracing_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/stackit-machinery/machinery/examples/providers/tracing"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestACallIsASpanWithAChildForEachRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		cloud := fake.New(fake.Options{Latency: time.Second})
		cloud.Inject(fake.Fault{Count: 1, Effect: fake.GatewayHTML(http.StatusBadGateway)})
		config := cloud.Config()
		config.Observer = tracing.NewObserver(provider)
		client, err := stackit.New(config)
		require.NoError(t, err)

		ctx, reconcile := provider.Tracer("controller").Start(t.Context(), "Reconcile")
		_, err = client.ListZones(ctx)
		require.NoError(t, err)

		spans := recorder.Ended()
		require.Len(t, spans, 3, "the caller's own span is not ended")
		failed, retried, call := spans[0], spans[1], spans[2]
		assert.Equal(t, "stackit.ListZones", call.Name())
		assert.Equal(t, reconcile.SpanContext(), call.Parent())
		assert.Equal(t, codes.Unset, call.Status().Code)
		assert.Equal(t, codes.Error, failed.Status().Code)
		assert.Contains(t, failed.Attributes(), attribute.String("error.type", "unavailable"))
		assert.Contains(t, retried.Attributes(), attribute.Int("http.response.status_code", http.StatusOK))
		assert.Equal(t, call.SpanContext(), retried.Parent())
		assert.Equal(t, time.Second, retried.EndTime().Sub(retried.StartTime()))
	})
}

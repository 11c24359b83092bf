package telemetry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"sleevedock/observe"
)

const (
	// lastSpans is how long a collector may hold up the dock's stop.
	lastSpans = 3 * time.Second
	// rereadAfter spaces the tries at a store that fails.
	rereadAfter = 5 * time.Second
)

// Traces sends a span for each call and each run, once it has ended. A run's calls are its
// children, and any other call is a trace of its own.
type Traces struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	follower sync.WaitGroup
	giveUp   context.CancelFunc
}

// StartTraces follows the source, and sends through transport. The SDK reads the variables
// for the resource, the sampler and the batches.
func StartTraces(source Source, to Collector, transport *http.Transport, log *slog.Logger) *Traces {
	ctx, giveUp := context.WithCancel(context.Background())
	described, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "dock")),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("spans lack some resource attributes; check OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	exporter := otlptrace.NewUnstarted(&uploader{Collector: to, transport: transport, log: log, closing: ctx})
	_ = exporter.Start(ctx) // it returns the uploader's error, which is nil
	t := &Traces{giveUp: giveUp}
	t.provider = sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(described), sdk.WithIDGenerator(ids{}))
	t.tracer = t.provider.Tracer("dock")
	t.follower.Go(func() {
		for t.follow(ctx, &source) != nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rereadAfter):
			}
		}
	})
	return t
}

// Close sends the last spans. Call it after the log is closed, and before its store is.
func (t *Traces) Close() error {
	defer t.giveUp()
	defer time.AfterFunc(lastSpans, t.giveUp).Stop()
	t.follower.Wait()
	return t.provider.Shutdown(context.Background())
}

func (t *Traces) follow(ctx context.Context, source *Source) error {
	for event, err := range source.Log.Events(ctx, observe.Query{After: source.After, Follow: true}) {
		if err != nil {
			return err
		}
		if source.After = event.Seq; event.Kind == observe.CallEnd {
			t.callEnded(event)
		}
	}
	return nil
}

func (t *Traces) callEnded(e observe.Event) {
	ctx := context.Background()
	attributes := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", e.Tool),
		attribute.String("dock.stack", e.Stack), attribute.String("dock.server", e.Server),
		attribute.String("dock.caller", e.Caller), attribute.String("dock.outcome", string(e.Outcome)),
		attribute.Int("dock.argument_bytes", e.ArgumentBytes), attribute.Int("dock.result_chars", e.ResultChars), attribute.Bool("dock.cut", e.Cut),
	}
	if e.Run != "" {
		// This span is never ended, so never sent. It lends the ids and the sampling of the one that will be.
		parent := t.startRun(Run{ID: e.Run})
		ctx, attributes = trace.ContextWithSpan(ctx, parent), append(attributes, attribute.String("dock.run", e.Run))
	}
	_, span := t.tracer.Start(ctx, strings.TrimSpace("execute_tool "+e.Tool), trace.WithSpanKind(trace.SpanKindClient),
		trace.WithTimestamp(e.Time.Add(-time.Duration(e.Duration))), trace.WithAttributes(attributes...))
	if e.Outcome != observe.OK {
		fail(span, string(e.Outcome))
	}
	span.End(trace.WithTimestamp(e.Time))
}

// RunEnded queues a run's span. It never waits for the collector.
func (t *Traces) RunEnded(run Run) {
	span := t.startRun(run)
	span.SetAttributes(
		attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", run.Stack),
		attribute.String("dock.stack", run.Stack), attribute.String("dock.run", run.ID), attribute.String("dock.trigger", run.Trigger),
		attribute.String("dock.state", run.State), attribute.Int64("dock.tokens", run.Tokens),
	)
	if run.Failed {
		fail(span, run.State)
	}
	span.End(trace.WithTimestamp(run.Ended))
}

func (t *Traces) startRun(run Run) trace.Span {
	ctx := context.WithValue(context.Background(), runID{}, run.ID)
	_, span := t.tracer.Start(ctx, "invoke_agent "+run.Stack, trace.WithTimestamp(run.Began))
	return span
}

func fail(span trace.Span, code string) {
	span.SetAttributes(attribute.String("error.type", code))
	span.SetStatus(codes.Error, code)
}

// ids derives a run's span from its id, so that a run stays one trace across a restart.
type (
	ids   struct{}
	runID struct{}
)

func (ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	seed, isRun := ctx.Value(runID{}).(string)
	if !isRun {
		seed = rand.Text()
	}
	sum := sha256.Sum256([]byte(seed))
	return trace.TraceID(sum[:16]), trace.SpanID(sum[16:24])
}

func (ids) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	rand.Read(id[:])
	return id
}

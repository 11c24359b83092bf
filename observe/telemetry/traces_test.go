package telemetry

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"sleevedock/internal/testkit/otlptest"
	"sleevedock/observe"
)

func environment(settings string) func(string) string {
	return func(name string) string {
		for setting := range strings.FieldsSeq(settings) {
			if value, found := strings.CutPrefix("OTEL_"+setting, name+"="); found {
				return value
			}
		}
		return ""
	}
}

// traced is one life of a dock. It returns what was logged.
func traced(t *testing.T, to *otlptest.Collector, work func(*observe.Log, *Traces)) string {
	collector, err := CollectorFrom(environment("EXPORTER_OTLP_ENDPOINT=" + to.URL + " EXPORTER_OTLP_HEADERS=authorization=Bearer%20canary,team=a+b"))
	must(t, err)
	var logged strings.Builder
	log := newLog(t)
	traces := StartTraces(Source{Log: log}, *collector, &http.Transport{}, slog.New(slog.NewTextHandler(&logged, nil)))
	work(log, traces)
	must(t, log.Close())
	must(t, traces.Close())
	return logged.String()
}

func TestARunIsOneTraceAcrossARestart(t *testing.T) {
	t.Setenv("OTEL_SERVICE_NAME", "harbour")
	collector := otlptest.Start(t)
	traced(t, collector, func(log *observe.Log, _ *Traces) {
		log.Record(ended("git", "log", observe.OK, "r1"))
		log.Record(ended("git", "alone", observe.OK, ""))
	})
	traced(t, collector, func(log *observe.Log, traces *Traces) {
		log.Record(ended("git", "push", observe.Unknown, "r1"))
		traces.RunEnded(Run{ID: "r1", Stack: "triage", State: "done", Began: time.Unix(1, 0), Ended: time.Unix(3, 0)})
	})
	got := collector.Received()
	run, alone := got.Span(t, "invoke_agent triage"), got.Span(t, "execute_tool alone")
	if run.StartTimeUnixNano != 1e9 || run.EndTimeUnixNano != 3e9 || len(alone.ParentSpanId) > 0 || bytes.Equal(alone.TraceId, run.TraceId) || len(got.Spans) != 4 {
		t.Errorf("the spans are %v", got.Spans)
	}
	for tool, status := range map[string]tracepb.Status_StatusCode{"log": tracepb.Status_STATUS_CODE_UNSET, "push": tracepb.Status_STATUS_CODE_ERROR} {
		call := got.Span(t, "execute_tool "+tool)
		if !bytes.Equal(call.TraceId, run.TraceId) || !bytes.Equal(call.ParentSpanId, run.SpanId) ||
			call.Status.GetCode() != status || call.EndTimeUnixNano-call.StartTimeUnixNano != 5e8 {
			t.Errorf("the call is %v, and its run %v", call, run)
		}
	}
	contains(t, got.Bytes, "harbour")
	contains(t, fmt.Sprint(got.Header), "Bearer canary", "a+b")
}

func TestARunAndItsCallsAreSampledTogether(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
	collector := otlptest.Start(t)
	traced(t, collector, func(log *observe.Log, traces *Traces) {
		for i := range 40 {
			log.Record(ended("git", "log", observe.OK, fmt.Sprint(i)))
			traces.RunEnded(Run{ID: fmt.Sprint(i)})
		}
	})
	spans := map[string]int{}
	for _, span := range collector.Received().Spans {
		spans[string(span.TraceId)]++
	}
	for _, count := range spans {
		if count != 2 {
			t.Errorf("a trace has %d spans", count)
		}
	}
	if len(spans) == 0 || len(spans) == 40 {
		t.Errorf("%d of 40 runs were sampled", len(spans))
	}
}

func TestABusyCollectorIsTriedAgainAndARefusalIsLogged(t *testing.T) {
	oneCall := func(log *observe.Log, _ *Traces) { log.Record(ended("git", "log", observe.OK, "")) }
	busy := otlptest.Start(t, http.StatusServiceUnavailable)
	traced(t, busy, oneCall)
	busy.Received().Span(t, "execute_tool log")

	refusing := otlptest.Start(t, http.StatusUnauthorized)
	logged := traced(t, refusing, oneCall)
	contains(t, logged, "status 401")
	if strings.Contains(logged, "canary") || len(refusing.Received().Spans) > 0 {
		t.Errorf("it was tried again, or the log has the key: %s", logged)
	}

	down := otlptest.Start(t, slices.Repeat([]int{http.StatusBadGateway}, 100)...)
	contains(t, traced(t, down, oneCall), "status 502")
}

func TestTheVariablesChooseTheCollector(t *testing.T) {
	const base = "EXPORTER_OTLP_ENDPOINT=https://c.example/otlp/ "
	for settings, want := range map[string]string{
		"":                            "",
		"SERVICE_NAME=dock":           "",
		base + "SDK_DISABLED=TRUE":    "",
		base + "TRACES_EXPORTER=none": "",
		base:                          "https://c.example/otlp/v1/traces",
		"TRACES_EXPORTER=otlp":        "http://localhost:4318/v1/traces",
		base + "EXPORTER_OTLP_TRACES_ENDPOINT=http://t.example/in": "http://t.example/in",
		base + "EXPORTER_OTLP_PROTOCOL=grpc":                       "set it to http/protobuf",
		base + "TRACES_EXPORTER=zipkin":                            "set it to otlp or none",
		base + "EXPORTER_OTLP_HEADERS=canary":                      "OTEL_EXPORTER_OTLP_HEADERS is not",
		"EXPORTER_OTLP_ENDPOINT=canary:4318":                       "OTEL_EXPORTER_OTLP_ENDPOINT is not",
	} {
		var got string
		if collector, err := CollectorFrom(environment(settings)); err != nil {
			got = err.Error()
		} else if collector != nil {
			got = collector.URL.String()
		}
		if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "canary") {
			t.Errorf("%q gave %q, want %q", settings, got, want)
		}
	}
}

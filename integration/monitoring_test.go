package integration

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
	"sleevedock/internal/testkit/otlptest"
)

func TestMonitoringCarriesNoContent(t *testing.T) {
	t.Parallel()
	collector, far := otlptest.Start(t), mcptest.Start(t, mcptest.Options{})
	model := modeltest.Start(t,
		modeltest.Call("far__echo", `{"text": "canary-argument"}`).Call("shell", `{"command": "echo canary-$((6 * 7))"}`).Call("canary_tool", `{}`),
		modeltest.Say("canary-answer"),
	)
	d := newDock(t)
	d.env = append(slices.Clone(d.env), "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, probe.Close())
	d.start(t, "serve", "--listen", probe.Addr().String())
	d.setKey(t, "model", modeltest.Key)
	d.run(t, "apply", writeFile(t, "watched.yaml", fmt.Sprintf(agentSpec, "model", model.URL, `mcpServers: [{ name: far, url: "`+far.URL()+`" }]`)))
	contains(t, d.run(t, "ask", "watched", "canary-task"), "canary-answer")
	contains(t, model.Results()[1].Text, "canary-42")

	var metrics string
	eventually(t, "the run is counted", func() bool {
		response, err := http.Get("http://" + probe.Addr().String() + "/metrics")
		must(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		must(t, err)
		metrics = string(page)
		return strings.Contains(metrics, `dock_runs_total{stack="watched",state="done"} 1`)
	})
	contains(t, metrics, `dock_calls_total{outcome="ok",server="far",stack="watched",tool="echo"} 1`,
		`dock_calls_total{outcome="denied",server="",stack="watched",tool=""} 1`,
		`dock_server_state{server="dock",stack="watched",state="ready"} 1`, `dock_run_tokens_total{stack="watched"}`)

	must(t, d.stop())
	got := collector.Received()
	run := got.Span(t, "invoke_agent watched")
	for _, name := range []string{"execute_tool echo", "execute_tool shell"} {
		if call := got.Span(t, name); !bytes.Equal(call.ParentSpanId, run.SpanId) {
			t.Errorf("%v is no child of %v", call, run)
		}
	}
	if all := metrics + got.Bytes; strings.Contains(all, "canary") || strings.Contains(all, modeltest.Key) {
		t.Errorf("there is content in:\n%s\n%v", metrics, got.Spans)
	}
}

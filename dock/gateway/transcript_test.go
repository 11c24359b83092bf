package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func modernMeta(capabilities string) string {
	return `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":` + capabilities + `}`
}

func (p *peer) modern(method, name string) *peer {
	return p.with(versionHeader, firstModern).with("Mcp-Method", method).with("Mcp-Name", name)
}

func TestAnswerIsPlainAndExact(t *testing.T) {
	p := newRig(t).session("a")
	for _, id := range []string{`9007199254740993`, `"aé"`, `0`} {
		response := p.open(http.MethodPost, `{"params":{"arguments":{"n":9007199254740993,
			"f":1.10},"name":"srv__raw","_meta":{"progressToken":1}},"method":"tools/call","id":`+id+`,"jsonrpc":"2.0"}`)
		answer, _ := io.ReadAll(response.Body)
		equal(t, response.Header.Get("Content-Type"), jsonType)
		equal(t, response.ContentLength, int64(len(answer)))
		equal(t, gjson.GetBytes(answer, "id").Raw, id)
		equal(t, gjson.GetBytes(answer, "result.structuredContent").Raw, `{"n":9007199254740993,"f":1.10}`)
		p.expect(`{"jsonrpc":"2.0","id":`+id+`,"method":"ping"}`, 200, `"id":`+id+`,"result":{}`)
	}
	p.expect(request("tools/call", `{"name":"srv__raw","arguments":null}`), 200, `"text":"{}"`)
	p.expect(request("tools/call", `{"name":"srv__raw","arguments":{"s":"`+strings.Repeat("x", 1<<20)+`"}}`), 200, "read_result")
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	p, modern := r.session("a"), r.peer("a").modern("tools/call", "srv__echo")
	echo, modernEcho := request("tools/call", `{"name":"srv__echo"}`), request("tools/call", `{"name":"srv__echo",`+modernMeta("{}")+`}`)

	p.expect(`{"jsonrpc":`, 400, "-32700")
	p.expect(echo+echo, 400, "-32700")
	p.expect(`7`, 400, "-32600")
	p.expect(`{"id":1,"method":"ping"}`, 400, "-32600")
	p.expect(`{"jsonrpc":"2.0","id":null,"method":"tools/call","params":{"name":"srv__echo"}}`, 400, "-32600")
	p.expect(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"srv__echo"}}`, 202)
	p.expect(request("tools/call", `{"name":7}`), 200, `"id":1`, "-32602", "/params/name")
	p.expect(request("tools/call", `{}`), 200, "-32602")
	p.expect(request("tools/call", `{"name":"srv__echo","arguments":[]}`), 200, "-32602")
	p.expect(request("tools/fly", `{}`), 200, "-32601")
	p.expect(request("tools/list", `{"cursor":"x"}`), 200, "-32602")
	p.expect(request("logging/setLevel", `{"level":"loud"}`), 200, "-32602")
	p.expect(`{"jsonrpc":"2.0","id":1,"method":"resources/read"}`, 200, "-32602")
	p.expect("["+echo+"]", 400, "no batches")
	p.with("Content-Type", "text/plain").expect(echo, 415)
	p.with(versionHeader, "2023-01-01").expect(echo, 400, "-32022", "2024-11-05")
	p.with(sessionHeader, "from-before-a-restart").expect(echo, 404)
	equal(t, r.peer("a").open(http.MethodGet, "").StatusCode, 405)
	equal(t, p.open(http.MethodPut, "").StatusCode, 405)

	modern.expect(echo, 400, "-32602")
	modern.with("Mcp-Name", "srv__write").expect(modernEcho, 400, "-32020")
	modern.with("Mcp-Method", "ping").expect(modernEcho, 400, "-32020")
	modern.with(versionHeader, oldRevision).expect(modernEcho, 400, "-32020")
	modern.with("Mcp-Method", "tools/fly").expect(request("tools/fly", "{"+modernMeta("{}")+"}"), 404, "-32601")
	equal(t, r.server.Runs("echo"), 0)
	modern.expect(modernEcho, 200, `"resultType":"complete"`)

	raw, north := modern.with("Mcp-Name", "srv__raw"), request("tools/call", `{"name":"srv__raw","arguments":{"region":"north"},`+modernMeta("{}")+`}`)
	raw.with("Mcp-Param-Region", "south").expect(north, 400, "-32020")
	raw.with("Mcp-Param-Region", "north").expect(north, 200, "north")
	raw.expect(north, 200, "north")
}

// serve calls the gateway with no network between.
func (r *rig) serve(w http.ResponseWriter, body io.Reader) {
	request := httptest.NewRequest(http.MethodPost, "/", body)
	request.Header.Set("Content-Type", jsonType)
	r.gateway.Serve(w, request, Stack{Path: r.path, AwaitLists: func(context.Context) {}}, r.grant("a"))
}

func TestBodiesAreBounded(t *testing.T) {
	r, large := newRig(t), strings.Repeat(" ", maxBodyBytes+1)
	for _, body := range []io.Reader{strings.NewReader(large), io.MultiReader(strings.NewReader(large))} { // with and without a length
		w := httptest.NewRecorder()
		r.serve(w, body)
		equal(t, w.Code, 413)
	}
}

type brokenWriter struct{ http.ResponseWriter }

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("broken pipe") }

func TestRepeatOfALostAnswerIsStopped(t *testing.T) {
	r, write := newRig(t), request("tools/call", `{"name":"srv__write","arguments":{"text":"once"}}`)
	r.serve(brokenWriter{httptest.NewRecorder()}, strings.NewReader(write))
	r.session("a").expect(write, 200, "may already have run")
	equal(t, r.server.Runs("write"), 1)
	for range 2 {
		r.session("a").expect(write, 200, `"text":"once"`)
	}
}

func TestBuiltinsNeedTheirGrant(t *testing.T) {
	r := newRig(t)
	direct, wrapped := request("tools/call", `{"name":"echo"}`), request("tools/call", `{"name":"call_tool","arguments":{"name":"echo"}}`)
	p := r.session("a")
	p.expect(direct, 200, `"isError":true`)
	p.expect(wrapped, 200, `"isError":true`)
	equal(t, r.sleeve.Runs("echo"), 0)
	equal(t, strings.Contains(p.expect(request("tools/list", `{}`), 200, "read_result"), `"hang"`), false)
	equal(t, strings.Contains(p.expect(request("tools/call", `{"name":"find_tools","arguments":{"query":"hang"}}`), 200), "hang"), false)

	p = r.session("builtins")
	p.expect(request("tools/list", `{}`), 200, `"hang"`)
	p.expect(direct, 200)
	p.expect(wrapped, 200)
	equal(t, r.sleeve.Runs("echo"), 2)
}

func TestBatch(t *testing.T) {
	p := newRig(t).session("a").with(versionHeader, "2025-03-26")
	initialized := `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	p.expect("["+initialized+"]", 202)
	next := events(t, p.open(http.MethodPost, "["+initialized+`,{"jsonrpc":"2.0","id":"p","method":"ping"},`+request("tools/call", `{"name":"srv__echo","arguments":{"text":"hi"}}`)+"]"))
	equal(t, next().Raw, `{"jsonrpc":"2.0","id":"p","result":{}}`)
	equal(t, next().Get("result.content.0.text").Str, "hi")
	equal(t, next().Exists(), false)
}

func TestLogsFollowTheLevel(t *testing.T) {
	p, work := newRig(t).session("a"), request("tools/call", `{"name":"srv__work"}`)
	equal(t, strings.Contains(p.expect(work, 200), "notifications/message"), false)
	p.expect(request("logging/setLevel", `{"level":"warning"}`), 200, `"result":{}`)
	equal(t, strings.Contains(p.expect(work, 200, "at error"), "at info"), false)
}

func TestApprovalKeepsTheClientInformed(t *testing.T) {
	r := newRig(t, func(g *Gateway) { g.heartbeat = 5 * time.Millisecond })
	next := events(t, r.session("a").open(http.MethodPost, request("tools/call", `{"name":"srv__guarded","arguments":{"text":"ran"},"_meta":{"progressToken":9007199254740993}}`)))
	notice := next().Get("params.data").Str
	id := r.path.Approvals()[0].ID
	equal(t, strings.Contains(notice, "dock approve "+id), true)
	for i := range int64(3) {
		report := next().Get("params")
		equal(t, report.Get("progressToken").Raw, "9007199254740993")
		equal(t, report.Get("progress").Int(), i)
	}
	equal(t, r.server.Runs("guarded"), 0)
	check(t, r.path.Decide(id, true, "test", ""))
	message := next()
	for message.Get("method").Exists() {
		message = next()
	}
	equal(t, message.Get("result.content.0.text").Str, "ran")
}

func TestCancellationIsForOneSessionsRequest(t *testing.T) {
	r := newRig(t)
	p, cancel := r.session("a"), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	guarded := request("tools/call", `{"name":"srv__guarded"}`)
	mine, others := events(t, p.open(http.MethodPost, guarded)), events(t, r.session("a").open(http.MethodPost, guarded))
	mine()
	others()
	p.expect(cancel, 202)
	equal(t, mine().Exists(), false)
	equal(t, len(r.path.Approvals()), 1)
	check(t, r.path.Decide(r.path.Approvals()[0].ID, true, "test", ""))
	equal(t, others().Get("result.isError").Bool(), false)
	equal(t, r.server.Runs("guarded"), 1)
}

func TestRoundTripsNeverRepeatTheCall(t *testing.T) {
	r := newRig(t)
	p := r.peer("a").modern("tools/call", "srv__ask")
	ask := func(more string) string {
		return request("tools/call", `{"name":"srv__ask",`+more+modernMeta(`{"elicitation":{}}`)+`}`)
	}
	state := func(answer string) string {
		return `"requestState":` + gjson.Get(answer, "result.requestState").Raw + ","
	}
	const accept = `"inputResponses":{"question":{"action":"accept","content":{"word":"yes"}}},`

	first := state(p.expect(ask(""), 200, `"input_required"`, `"first"`))
	p.expect(ask(first), 200, `"first"`) // asked again, since no answer came
	r.peer("b").modern("tools/call", "srv__ask").expect(ask(first+accept), 400, "may have run")
	second := state(p.expect(ask(first+accept), 200, `"second"`))
	p.expect(ask(first+accept), 400, "may have run")
	p.expect(ask(second+accept), 200, "accept yes, accept yes", `"complete"`)
	equal(t, r.asked.Load(), 1)

	p.expect(ask(""), 200, `"first"`) // left waiting, for Close to end
}

package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
	"sleevedock/internal/testkit/modeltest"
)

// A recording answers with fixed responses, the last one for ever, and opens no connection.
type recording struct {
	responses []response
	sent      []gjson.Result
}

type response struct {
	status int
	header http.Header
	body   string
	stalls bool
}

func (r *recording) RoundTrip(request *http.Request) (*http.Response, error) {
	sent, err := io.ReadAll(request.Body)
	next := r.responses[min(len(r.sent), len(r.responses)-1)]
	r.sent = append(r.sent, gjson.ParseBytes(sent))
	var body io.Reader = strings.NewReader(next.body)
	if next.stalls {
		rest, end := io.Pipe()
		context.AfterFunc(request.Context(), func() { end.CloseWithError(context.Canceled) })
		body = io.MultiReader(body, rest)
	}
	return &http.Response{StatusCode: next.status, Header: next.header, Body: io.NopCloser(body), Request: request}, err
}

func recorded(api modeltest.API, responses ...response) (Endpoint, *recording) {
	e, r := endpointAt(api, "http://127.0.0.1/v1"), &recording{responses: responses}
	e.Transport = r
	return e, r
}

func events(data ...string) response {
	r := response{status: http.StatusOK}
	for _, d := range data {
		r.body += fmt.Sprintf("event: %s\ndata: %s\n\n", gjson.Get(d, "type").Str, d)
	}
	return r
}

// deltas is a stream with neither a finish reason nor usage.
func deltas(each ...string) response {
	var chunks []string
	for _, delta := range each {
		chunks = append(chunks, `{"choices":[{"delta":`+delta+`}]}`)
	}
	return events(append(chunks, "[DONE]")...)
}

var (
	openAIDone    = events(`{"choices":[{"delta":{"content":"Done."},"finish_reason":"stop"}]}`)
	anthropicDone = events(
		`{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":60,"cache_creation_input_tokens":30}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"Done."}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":5}}`, `{"type":"message_stop"}`)
	doneIn = map[modeltest.API]response{modeltest.OpenAI: openAIDone, modeltest.Anthropic: anthropicDone}
)

func TestCallsOfCompatibleServers(t *testing.T) {
	piece := func(head, name, arguments string) string {
		return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}`, head, name, arguments)
	}
	const zero, one, first, second = `"index":0,`, `"index":1,`, `{"n":9007199254740993}`, `{"n":2}`
	for name, pieces := range map[string][]string{
		"interleaved":     {piece(zero+`"id":"x",`, "a", first[:3]), piece(one+`"id":"y",`, "a", second), piece(zero, "", first[3:])},
		"no index":        {piece(`"id":"x",`, "a", first[:3]), piece("", "", first[3:]), piece(`"id":"y",`, "a", second)},
		"no index or id":  {piece("", "a", first), piece("", "a", ""), piece("", "", second)},
		"one index":       {piece(zero+`"id":"x",`, "a", first), piece(zero+`"id":"y",`, "a", ""), piece(zero, "", second)},
		"one index, none": {piece(zero, "a", first), piece(zero, "a", second)},
		"one id":          {piece(zero+`"id":"x",`, "a", first), piece(one+`"id":"x",`, "a", second)},
		"name repeated":   {piece(zero, "a", first[:3]), piece(zero, "a", first[3:]), piece(one, "a", second)},
		"an object":       {`{"tool_calls":[{"function":{"name":"a","arguments":` + first + `}}]}`, piece("", "a", second)},
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := recorded(modeltest.OpenAI, deltas(pieces...))
			m := open(t, e)
			reply := ask(t, m, task)
			if c := reply.Calls(); len(c) != 2 || c[0].Tool+string(c[0].Arguments)+c[1].Tool+string(c[1].Arguments) != "a"+first+"a"+second {
				t.Fatalf("got %s", c)
			}
			next := ask(t, m, answered(reply, Result{Text: strings.Repeat("word ", 1000)}, Result{}))
			ids := map[string]bool{"": true}
			for _, c := range append(reply.Calls(), next.Calls()...) {
				ids[c.ID] = true
			}
			if len(ids) != 5 || next.Usage.Input < 1000 || next.Usage.Output == 0 {
				t.Errorf("got the ids %v and the estimate %+v", ids, next.Usage)
			}
		})
	}
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	for _, c := range []struct {
		deltas []string
		want   string
	}{
		{[]string{`{"reasoning":"Let "}`, `{"reasoning":"me."}`}, `{"reasoning":"Let me."}`},
		{[]string{`{"reasoning_content":"Hm.","reasoning":null,"content":null}`}, `{"reasoning_content":"Hm."}`},
		{[]string{
			`{"reasoning":"Let ","reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let ","signature":""}]}`,
			`{"reasoning":"me.","reasoning_details":[{"type":"reasoning.text","index":0,"text":"me."}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"},{"type":"reasoning.encrypted","index":0,"data":"d"}]}`,
		}, `{"reasoning_details":[{"index":0,"signature":"s","text":"Let me.","type":"reasoning.text"},{"data":"d","index":0,"type":"reasoning.encrypted"}]}`},
	} {
		e, wire := recorded(modeltest.OpenAI, deltas(append(c.deltas, `{"tool_calls":[{"function":{"name":"a"}}]}`)...),
			response{status: http.StatusUnprocessableEntity, body: `{"detail":"Extra inputs are not permitted"}`}, openAIDone)
		m := open(t, e)
		ask(t, m, answered(ask(t, m, task), Result{}))
		const reasoning = "messages.2.{reasoning,reasoning_content,reasoning_details}"
		if first, second := wire.sent[1].Get(reasoning).Raw, wire.sent[2].Get(reasoning).Raw; first != c.want || second != "{}" {
			t.Errorf("sent %s and, once that was refused, %s; want %s", first, second, c.want)
		}
	}
}

func TestCachedTokensAreCountedOnce(t *testing.T) {
	for api, r := range map[modeltest.API]response{modeltest.Anthropic: anthropicDone, modeltest.OpenAI: events(
		`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}}`, "[DONE]")} {
		e, _ := recorded(api, r)
		if got := ask(t, open(t, e), task).Usage; got != (Usage{Input: 10, CacheRead: 60, CacheWrite: 30, Output: 5}) {
			t.Errorf("%s: got %+v", api, got)
		}
	}
}

func TestTheOutputLimitTakesTheNameThatTheServerKnows(t *testing.T) {
	e, wire := recorded(modeltest.OpenAI,
		response{status: http.StatusBadRequest, body: `{"error":{"param":"max_tokens","code":"unsupported_parameter"}}`}, openAIDone)
	e.MaxOutputTokens = 900
	m := open(t, e)
	ask(t, m, task)
	ask(t, m, task)
	e.MaxOutputTokens = 0
	ask(t, open(t, e), task)
	e.MaxOutputTokens, e.BaseURL.Host = 900, "api.openai.com"
	ask(t, open(t, e), task)
	const old, current = `{"max_tokens":900}`, `{"max_completion_tokens":900}`
	for i, want := range []string{old, current, current, `{}`, current} {
		if sent := wire.sent[i]; sent.Get("{max_tokens,max_completion_tokens}").Raw != want || sent.Get("prompt_cache_key").Exists() != (i == 4) {
			t.Errorf("request %d is %s, want %s", i, sent, want)
		}
	}
}

func TestHowLongIsWaited(t *testing.T) {
	limited := func(name, value string) response {
		return response{status: http.StatusTooManyRequests, header: http.Header{name: {value}}}
	}
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, c := range []struct {
			first response
			least time.Duration
		}{
			{limited("Retry-After", "90"), 90 * time.Second},
			{limited("Retry-After-Ms", "2500"), 2500 * time.Millisecond},
			{limited("Retry-After", "Sat, 01 Jan 2000 00:05:00 GMT"), 5 * time.Minute},
			{response{status: http.StatusOK, body: ": thinking\n\n", stalls: true}, maxSilence},
			{response{status: http.StatusBadGateway, body: "<html>"}, 0},
			{events(`{"type":"error","error":{"type":"overloaded_error"}}`), 0},
		} {
			synctest.Test(t, func(t *testing.T) {
				e, _ := recorded(api, c.first, doneIn[api])
				start := time.Now()
				if got, took := ask(t, open(t, e), task).Text(), time.Since(start); got != "Done." || took < c.least || took > c.least+time.Second {
					t.Errorf("after %+v: got %q in %s", c.first, got, took)
				}
			})
		}
		synctest.Test(t, func(t *testing.T) {
			e, wire := recorded(api, limited("Retry-After", "0"))
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			_, err := open(t, e).Reply(ctx, task, nil)
			if n := len(wire.sent); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "rate limit") || n < 40 || n > 140 {
				t.Errorf("got %v after %d requests", err, n)
			}
		})
	})
}

func TestErrorsInEveryForm(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		for want, r := range map[string]response{
			"quota":      {status: 429, body: `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`},
			"rate limit": {status: 429, header: http.Header{"X-Should-Retry": {"false"}}},
			"not fit":    {status: 400, body: `{"object":"error","message":"This model's maximum context length is 8192 tokens.","code":400}`},
			"no tools":   {status: 400, body: `{"error":"it supports no tools"}`},
			"add credit": events(`{"type":"error","error":{"code":402,"message":"Insufficient credits"}}`),
			"a stream":   {status: 200, header: http.Header{"Content-Type": {"text/html"}}, body: "<html>"},
		} {
			e, wire := recorded(api, r, doneIn[api])
			if _, err := open(t, e).Reply(t.Context(), task, nil); err == nil || !strings.Contains(err.Error(), want) || len(wire.sent) != 1 {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestWhichToolIsBlamed(t *testing.T) {
	tools := []call.Tool{{Name: "a"}, {Name: "b"}}
	for message, want := range map[string]string{
		"Invalid schema for function 'b': bad":         "b",
		"tools[0].function_declarations[1].parameters": "b",
		"tools.0.custom.input_schema":                  "a",
		"tools.2.custom.input_schema":                  "",
		"there is no tool 'c'":                         "",
	} {
		if got, _ := (&refusal{status: http.StatusBadRequest, message: message}).blames(tools); got.Name != want {
			t.Errorf("%s: got %q, want %q", message, got.Name, want)
		}
	}
}

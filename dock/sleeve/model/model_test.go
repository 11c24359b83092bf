package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
	"sleevedock/internal/testkit/modeltest"
	"sleevedock/sealing"
)

var (
	task = &Conversation{System: "Be brief.", Task: "Go."}
	gif  = Picture{MediaType: "image/gif", Data: []byte("GIF89a")}
)

func endpointAt(api modeltest.API, base string) Endpoint {
	u, _ := url.Parse(base)
	return Endpoint{Provider: string(api), Model: modeltest.Model, BaseURL: u, Transport: http.DefaultTransport,
		Key: func() (sealing.Secret, error) { return sealing.NewSecret(modeltest.Key) }}
}

func open(t *testing.T, e Endpoint) Model {
	t.Helper()
	m, err := e.Open()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func scripted(t *testing.T, api modeltest.API, script ...modeltest.Reply) (Model, *modeltest.Server) {
	server := api.Start(t, script...)
	return open(t, endpointAt(api, server.URL)), server
}

func ask(t *testing.T, m Model, c *Conversation, tools ...call.Tool) Reply {
	t.Helper()
	reply, err := m.Reply(t.Context(), c, tools)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func onEachAPI(t *testing.T, test func(*testing.T, modeltest.API)) {
	for _, api := range modeltest.APIs {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}

// answered is the task after a reply, whose calls get the results in order.
func answered(reply Reply, results ...Result) *Conversation {
	for i, c := range reply.Calls() {
		results[i].CallID = c.ID
	}
	return &Conversation{System: task.System, Task: task.Task, Turns: []Turn{{Reply: reply, Results: results}}}
}

func toolWith(name, schema string) call.Tool {
	return call.Tool{Name: name, InputSchema: json.RawMessage(schema)}
}

func TestATurnSurvivesJSONAndGoesBack(t *testing.T) {
	const arguments = `{"id": 9007199254740993, "command": "a && b <é>"}`
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		m, server := scripted(t, api,
			modeltest.Think("Both <are> needed.").Say("Looking.").Call("a", arguments).Call("b", "").Call("c.d", `{}`).Tokens(70, 7),
			modeltest.Say("Done."))
		reply := ask(t, m, task)
		if calls := reply.Calls(); reply.Text() != "Looking." || string(calls[0].Arguments) != arguments ||
			string(calls[1].Arguments) != "{}" || reply.Usage != (Usage{Input: 70, Output: 7}) {
			t.Fatalf("got %+v with %s", reply, calls)
		}
		before := answered(reply, Result{Text: "seen", Images: []Picture{gif}}, Result{Text: "no", Failed: true}, Result{})
		before.Turns[0].Note = "Hurry."
		stored, err := json.Marshal(before)
		var after *Conversation
		if err := errors.Join(err, json.Unmarshal(stored, &after)); err != nil {
			t.Fatal(err)
		}
		if got := ask(t, m, after).Text(); got != "Done." || !reflect.DeepEqual(before, after) {
			t.Fatalf("got %q, and the conversation as %+v", got, after)
		}
		want := []modeltest.Result{
			{Tool: "a", Text: "seen", Images: []modeltest.Image{modeltest.Image(gif)}},
			{Tool: "b", Text: "no", IsError: true}, {Tool: "c_d", Text: "[The result has no text.]"},
		}
		sent := server.Requests()[1]
		if !reflect.DeepEqual(sent.Results(), want) || !strings.Contains(sent.Body, "9007199254740993") ||
			sent.Messages[2].Content.Text() != "Hurry." || sent.System.Text() != task.System {
			t.Errorf("sent %s", sent.Body)
		}
	})
}

func TestAConversationMovesToTheOtherAPI(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		first, _ := scripted(t, api, modeltest.Think("Private.").Call("a", `{}`))
		second, server := scripted(t, modeltest.APIs[1-slices.Index(modeltest.APIs, api)], modeltest.Say("Done."))
		ask(t, second, answered(ask(t, first, task), Result{Text: "ok"}))
		if body := server.Requests()[0].Body; strings.Contains(body, "Private.") {
			t.Errorf("sent %s", body)
		}
	})
}

func TestBadArgumentsCostOnlyTheirCall(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		m, _ := scripted(t, api, modeltest.Call("a", `{"x": 1`).Call("a", `[1]`).Call("a", `{"x": 1}`),
			modeltest.Call("a", `{"x`).Stop("max_tokens"))
		reply := ask(t, m, task)
		if c := reply.Calls(); !strings.Contains(c[0].Fault, "not valid JSON") || !strings.Contains(c[1].Fault, "object") || c[2].Fault != "" || reply.Cut {
			t.Errorf("got %s", c)
		}
		if !ask(t, m, answered(reply, Result{}, Result{}, Result{})).Cut {
			t.Error("a reply at the output limit is not cut")
		}
	})
}

func TestWhatPassesIsWaitedOut(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		e := endpointAt(api, api.Start(t, modeltest.Fail(429), modeltest.Fail(529), modeltest.Call("a", `{}`).Drop(), modeltest.Say("Done.")).URL)
		var reasons []error
		e.OnWait = func(reason error, _ time.Duration) { reasons = append(reasons, reason) }
		if reply := ask(t, open(t, e), task); len(reply.Parts) != 1 || reply.Text() != "Done." {
			t.Errorf("got %+v", reply)
		}
		for i, want := range []string{"rate limit", "provider failed", "ended before"} {
			if !strings.Contains(reasons[i].Error(), want) {
				t.Errorf("waited for %v, want %q", reasons[i], want)
			}
		}
	})
}

func TestWhatDoesNotPassFailsAtOnce(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, c := range []struct {
			reply modeltest.Reply
			want  string
			is    error
		}{
			{modeltest.Fail(401), "model.key", ErrKeyRejected},
			{modeltest.TooLong(), "context", ErrContextFull},
			{modeltest.NoQuota(), "quota", nil},
			{modeltest.Fail(403), "permissions", nil},
			{modeltest.Fail(404), "model.name", nil},
			{modeltest.Fail(400), "a scripted failure", nil},
			{modeltest.Say("No.").Stop("refusal"), "declined", nil},
		} {
			m, _ := scripted(t, api, c.reply)
			if _, err := m.Reply(t.Context(), task, nil); err == nil || !strings.Contains(err.Error(), c.want) || c.is != nil && !errors.Is(err, c.is) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		}
	})
}

func TestARemovedKeyEndsTheWait(t *testing.T) {
	removed := errors.New("the key is gone")
	e := endpointAt(modeltest.OpenAI, modeltest.OpenAI.Start(t, modeltest.Fail(429)).URL)
	key, waited := e.Key, false
	e.OnWait = func(error, time.Duration) { waited = true }
	e.Key = func() (sealing.Secret, error) {
		if waited {
			return sealing.Secret{}, removed
		}
		return key()
	}
	if _, err := open(t, e).Reply(t.Context(), task, nil); !errors.Is(err, removed) {
		t.Errorf("got %v", err)
	}
}

func TestNoEnvironmentAndNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went elsewhere") }))
	defer elsewhere.Close()
	for _, prefix := range []string{"OPENAI_", "ANTHROPIC_"} {
		t.Setenv(prefix+"BASE_URL", elsewhere.URL)
		t.Setenv(prefix+"CUSTOM_HEADERS", "X-Extra: ambient")
		for _, name := range []string{"API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"} {
			t.Setenv(prefix+name, "ambient")
		}
	}
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(fmt.Sprint(r.Header), "ambient") || r.Header["Authorization"] != nil || r.Header["X-Api-Key"] != nil {
				t.Errorf("with no key, sent %v", r.Header)
			}
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		}))
		defer server.Close()
		e := endpointAt(api, server.URL)
		e.Key = nil
		if _, err := open(t, e).Reply(t.Context(), task, nil); err == nil || !strings.Contains(err.Error(), "redirect") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnUntrustedCertificateIsNotWaitedFor(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		e := endpointAt(api, server.URL)
		e.OnWait = func(reason error, _ time.Duration) { t.Fatalf("waited for %v", reason) }
		if _, err := open(t, e).Reply(t.Context(), task, nil); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("got %v", err)
		}
	})
}

func TestARefusedToolIsLeftOutUntilItChanges(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		done := modeltest.Say("Done.")
		m, server := scripted(t, api, modeltest.RefuseTool("b"), modeltest.RefuseTool("c"), done, done)
		tools := []call.Tool{toolWith("a", `{}`), toolWith("b", `{}`), toolWith("c", `{}`)}
		ask(t, m, task, tools...)
		tools[2].InputSchema = json.RawMessage(`{"type":"object"}`)
		ask(t, m, task, tools...)
		for i, want := range []string{"abc", "ac", "a", "ac"} {
			if got := strings.Join(server.Requests()[i].ToolNames(), ""); got != want {
				t.Errorf("request %d offers %s, want %s", i, got, want)
			}
		}
	})
}

func TestRefusedImagesAreLeftOut(t *testing.T) {
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		m, server := scripted(t, api, modeltest.Think("Hm.").Call("a", `{}`), modeltest.Fail(400), modeltest.Say("Done."), modeltest.Say("Done."))
		c := answered(ask(t, m, task), Result{Images: []Picture{gif}})
		for range 2 {
			ask(t, m, c)
			if r := server.Results()[0]; r.Images != nil || !strings.Contains(r.Text, "cannot be shown") {
				t.Errorf("sent %+v", r)
			}
		}
	})
}

func TestOnlyTheNewestImagesAreSent(t *testing.T) {
	large := Picture{MediaType: gif.MediaType, Data: bytes.Repeat(gif.Data, 600_000)}
	for _, c := range []struct {
		image       Picture
		each, older int
	}{{gif, 15, 5}, {large, 3, 1}} {
		images := slices.Repeat([]Picture{c.image}, c.each)
		whole := answered(Reply{}, Result{Images: images}, Result{Images: images})
		sent := new(client).prepare(whole, nil).Turns[0].Results
		if len(sent[0].Images) != c.older || len(sent[1].Images) != c.each || !strings.Contains(sent[0].Text, "left out") {
			t.Errorf("sent %d and %d of %d each", len(sent[0].Images), len(sent[1].Images), c.each)
		}
	}
}

func TestPicturesIn(t *testing.T) {
	got := PicturesIn(json.RawMessage(`{"content":[{"type":"audio","data":"AAAA"},{"type":"image","data":"R0lGODlh","mimeType":"image/gif"}]}`))
	if !reflect.DeepEqual(got, []Picture{gif}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnthropicCacheBreakpoints(t *testing.T) {
	m, server := scripted(t, modeltest.Anthropic, modeltest.Call("a", `{}`), modeltest.Say("Done."))
	ask(t, m, answered(ask(t, m, task), Result{Text: "ok"}))
	for _, at := range []string{"", "system.0.", "messages.0.content.0."} {
		if body := server.Requests()[1].Body; gjson.Get(body, at+"cache_control.type").Str != "ephemeral" {
			t.Errorf("no %scache_control in %s", at, body)
		}
	}
}

func TestAMissingKeyIsNotCalledRejected(t *testing.T) {
	e := endpointAt(modeltest.OpenAI, modeltest.OpenAI.Start(t).URL)
	e.Key = func() (sealing.Secret, error) { return sealing.Secret{}, nil }
	if _, err := open(t, e).Reply(t.Context(), task, nil); err == nil || !strings.Contains(err.Error(), "name one in model.key") {
		t.Errorf("got %v", err)
	}
}

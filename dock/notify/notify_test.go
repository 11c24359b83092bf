package notify

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"sleevedock/dock/spec"
)

const secretPath = "/hooks/only_we_know"

var hello = Message{Kind: spec.NotifyAnswer, Stack: "triage", Title: "run 1\nis done", Text: "Two issues."}

// webhook starts one whose answer is told which post this is, from 1.
func webhook(t *testing.T, answer func(n int32, w http.ResponseWriter, r *http.Request)) (*url.URL, *atomic.Int32) {
	t.Helper()
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(posts.Add(1), w, r) }))
	t.Cleanup(server.Close)
	address, err := ParseWebhook(server.URL + secretPath + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	return address, &posts
}

func TestWhatIsPosted(t *testing.T) {
	address, _ := webhook(t, func(_ int32, _ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := r.Method + " " + r.URL.Path + " " + r.Header.Get("Content-Type") + " " + string(body)
		want := "POST " + secretPath + ` application/json {"text":"✅ triage: run 1 is done\nTwo issues.","mrkdwn":false,"unfurl_links":false,"unfurl_media":false}`
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
	if err := Send(t.Context(), &http.Transport{}, address, hello); err != nil {
		t.Fatal(err)
	}
}

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"<!channel> <@U1> &lt;":        "&lt;!channel&gt; &lt;@·U1&gt; &amp;lt;",
		"<https://a.example|bank>":     "&lt;https://a.example|bank&gt;",
		"![bank](https://a.example)":   "![bank]·(https://a.example)",
		"[bank]: https://a.example":    "[bank]·: https://a.example",
		"@here _@all x@everyone @@ana": "@·here _@·all x@·everyone @·@·ana",
		"ana@example.com\n\tpkg@1.2":   "ana@example.com\n\tpkg@1.2",
		"[a]\x00(b) \x1b[1m\u202ec\r":  "[a]·(b) [1mc",
	} {
		if got := strings.ReplaceAll(inert(text), zeroWidthSpace, "·"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestALongMessageIsCut(t *testing.T) {
	long := strings.Repeat("é<", 500_000)
	text := Message{Stack: "s", Title: long, Text: long}.payload().Text
	if kept := strings.Count(text, "é") + strings.Count(text, "&lt;"); kept != maxTitle+maxText || !utf8.ValidString(text) || !strings.Contains(text, "(cut;") {
		t.Errorf("kept %d characters, ending %q", kept, text[len(text)-50:])
	}
	if body, _ := json.Marshal(Message{Text: strings.Repeat("é", maxText)}.payload()); strings.Contains(string(body), "cut") {
		t.Error("a text that fits was cut")
	}
}

func TestOnlyWhatMayPassIsSentAgain(t *testing.T) {
	status := func(code int, body string, header ...string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			if header != nil {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
		}
	}
	for name, c := range map[string]struct {
		first func(http.ResponseWriter)
		posts int32
		err   string
	}{
		"rate limit":      {status(429, "", "Retry-After", "1"), 2, ""},
		"long rate limit": {status(429, "", "Retry-After", "3600"), 1, "429"},
		"server error":    {status(503, secretPath), 2, ""},
		"archived":        {status(410, "channel_is_archived"), 1, "(channel_is_archived)"},
		"echo":            {status(404, "only_we_know"), 1, "404"},
		"redirect":        {status(307, "", "Location", secretPath+"/2"), 1, "redirects are not followed"},
		"dropped":         {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, posts := webhook(t, func(n int32, w http.ResponseWriter, _ *http.Request) {
				if n == 1 {
					c.first(w)
				}
			})
			var got string
			if err := Send(t.Context(), &http.Transport{}, address, hello); err != nil {
				got = err.Error()
			}
			if posts.Load() != c.posts || (got == "") != (c.err == "") || !strings.Contains(got, c.err) || strings.Contains(got, "only_we_know") {
				t.Errorf("%d posts and error %q, want %d and %q", posts.Load(), got, c.posts, c.err)
			}
		})
	}
}

func TestAFailedConnectionIsTriedAgain(t *testing.T) {
	t.Parallel()
	address, posts := webhook(t, func(int32, http.ResponseWriter, *http.Request) {})
	var dials atomic.Int32
	transport := &http.Transport{DialContext: func(ctx context.Context, network, host string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			return nil, errors.New("the network is down")
		}
		return new(net.Dialer).DialContext(ctx, network, host)
	}}
	if err := Send(t.Context(), transport, address, hello); err != nil || posts.Load() != 1 {
		t.Errorf("%d posts, and error %v", posts.Load(), err)
	}
}

func TestAWebhookThatStaysDownIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("the network is down")
		}}
		start := time.Now()
		err := Send(t.Context(), transport, &url.URL{Scheme: "http", Host: "localhost", Path: secretPath}, hello)
		if err == nil || err.Error() != "connecting to the webhook: the network is down" || time.Since(start) != 7*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestABadAddressIsNotQuoted(t *testing.T) {
	for _, start := range []string{"", "chat.example.com", "http://chat.example.com", "https://me@chat.example.com", "https://a b", "ftp://localhost"} {
		if _, err := ParseWebhook(start + secretPath); err == nil || strings.Contains(err.Error(), secretPath) {
			t.Errorf("%q: %v", start, err)
		}
	}
}

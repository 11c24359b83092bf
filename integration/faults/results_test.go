package faults

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sleevedock/dock/call"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sealing"
)

func TestATenMegabyteLineIsCutAndTheNextCallWorks(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "journal")
	s := newRig(t).stack(mcpclient.Config{Launch: func(context.Context) (mcpclient.Process, error) {
		return startChild(orders{Journal: journal})
	}})
	result := s.call("blob", `{"size":10000000}`)
	kept, notice, _ := strings.Cut(result.Text(), "\n")
	if result.Outcome != observe.OK || kept != strings.Repeat("x", 20_000) || !strings.Contains(notice, "from 10000000 characters") {
		t.Errorf("got %s, %d characters, then %q", result.Outcome, len(kept), notice)
	}
	s.want("echo", `{"text":"next"}`, observe.OK, "next")
}

func TestTheOrderOfAServersToolsChangesNothing(t *testing.T) {
	r := newRig(t)
	listed := func(names []string) (definitions []string) {
		var tools []string
		for _, name := range names {
			tools = append(tools, fmt.Sprintf(`{"name":%q,"description":%[1]q,"inputSchema":{"type":"object"}}`, name))
		}
		server := mcptest.Start(t, mcptest.Options{Wrap: wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if message := peek(r); message.Get("method").Str == "tools/list" {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"tools":[%s]}}`, message.Get("id").Raw, strings.Join(tools, ","))
			} else {
				next.ServeHTTP(w, r)
			}
		})})
		for _, tool := range r.stack(r.remote(server)).Tools() {
			if !tool.Own {
				definitions = append(definitions, string(tool.Definition))
			}
		}
		return definitions
	}
	names := []string{"z", "a.b", "a_b", "a:b", "a/b", "m"}
	first := listed(names)
	slices.Reverse(names)
	if second := listed(names); len(first) != len(names) || !slices.Equal(first, second) {
		t.Errorf("got\n%s\nthen\n%s", first, second)
	}
}

func TestARefusalThatQuotesTheKeyIsMasked(t *testing.T) {
	const key = `open "sesame"/4+2`
	server := mcptest.Start(t, mcptest.Options{Wrap: wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if peek(r).Get("method").Str != "tools/call" {
			next.ServeHTTP(w, r)
			return
		}
		got := r.URL.Query().Get("key")
		complaint := fmt.Sprintf("plain %s, URL %s, JSON %q, base64 %s.", got, r.URL.RawQuery, got, base64.StdEncoding.EncodeToString([]byte(got)))
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":%s}}`, must(json.Marshal(complaint)))
	})})
	r := newRig(t)
	config := r.remote(server)
	config.Remote.URL.RawQuery = url.Values{"key": {key}}.Encode()
	s := r.stack(config)
	s.Update(call.Config{
		Servers: []call.Server{{Name: "server", Client: s.client}},
		Masker:  sealing.NewMasker([]sealing.Mask{{Label: "server.key", Secret: must(sealing.NewSecret(key))}}),
	})
	if text := s.call("echo", "").Text(); strings.Count(text, "***server.key***") != 4 || strings.Contains(text, "sesame") {
		t.Errorf("got %s", text)
	}
}

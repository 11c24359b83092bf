package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"sleevedock/dock/link"
)

func TestTheKeyGoesOnlyToThePinnedConsole(t *testing.T) {
	t.Setenv(KeyVariable, "the-key\r\n")
	var calls atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/echo", http.StatusTemporaryRedirect)
		case "/refused":
			http.Error(w, `{"error": "Not for you."}`, http.StatusForbidden)
		case "/page":
			fmt.Fprint(w, "<html>")
		default:
			fmt.Fprintf(w, "%q", r.Header.Get("Authorization"))
		}
	}))
	defer server.Close()
	pinned, err := link.NewAddress(server.URL, server.Certificate())
	if err != nil {
		t.Fatal(err)
	}
	get := func(url, path string) (reply string, err error) {
		console, err := New(url)
		if err == nil {
			err = console.Do(t.Context(), http.MethodGet, path, nil, &reply)
		}
		return reply, err
	}

	for _, url := range []string{server.URL, server.URL + "/#pin=" + strings.Repeat("A", 43)} {
		if _, err := get(url, "/echo"); err == nil || calls.Load() > 0 {
			t.Errorf("%s was trusted (%v)", url, err)
		}
	}
	if reply, err := get(pinned.String(), "/echo"); reply != "Bearer the-key" {
		t.Errorf("got %q (%v)", reply, err)
	}
	for path, says := range map[string]string{"/moved": "answered 307", "/refused": "Not for you."} {
		_, err := get(pinned.String(), path)
		if refusal, ok := errors.AsType[*Error](err); !ok || !strings.Contains(refusal.Message, says) {
			t.Errorf("%s gave %v", path, err)
		}
	}
	if _, err := get(pinned.String(), "/page"); err == nil {
		t.Error("a web page passed for an answer")
	}
}

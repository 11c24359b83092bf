//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

func blobCall(id int, tool string, size int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"n":%d}}}`, id, tool, size)
}

// An endpoint serves blobserver's tool over streamable HTTP.
type endpoint struct{ name, url, token, tool string }

// A load is clients that each make calls for results of one size.
type load struct {
	name                 string
	size, clients, calls int
}

// apply returns the median call's seconds for one client, and calls a second for several.
func (l load) apply(e endpoint) (float64, error) {
	sessions := make([]*session, l.clients)
	for i := range sessions {
		sessions[i] = &session{endpoint: e, client: &http.Client{Transport: &http.Transport{}, Timeout: 30 * time.Second}}
		defer sessions[i].client.CloseIdleConnections()
		if err := sessions[i].open(l.size, l.calls/10); err != nil {
			return 0, err
		}
	}
	times := make([]float64, l.clients*l.calls)
	began := time.Now()
	var clients errgroup.Group
	for i, s := range sessions {
		clients.Go(func() (err error) {
			for j := 0; j < l.calls && err == nil; j++ {
				times[i*l.calls+j], err = s.call(l.size)
			}
			return err
		})
	}
	err := clients.Wait()
	if l.clients > 1 {
		return float64(len(times)) / time.Since(began).Seconds(), err
	}
	return median(times), err
}

type session struct {
	endpoint
	client *http.Client
	id     string
	calls  int
}

// open shakes hands, and warms the path up with untimed calls.
func (s *session) open(size, calls int) error {
	_, err := s.post(initialize)
	if err == nil {
		_, err = s.post(initialized)
	}
	for ; calls > 0 && err == nil; calls-- {
		_, err = s.call(size)
	}
	return err
}

func (s *session) call(size int) (seconds float64, err error) {
	s.calls++
	began := time.Now()
	reply, err := s.post(blobCall(s.calls, s.tool, size))
	took := time.Since(began)
	if err == nil && (!bytes.Contains(reply, []byte("quick brown fox")) || len(reply) < min(size, 19_000)) {
		err = fmt.Errorf("wrong reply: %.300s", reply)
	}
	return took.Seconds(), err
}

func (s *session) post(body string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodPost, s.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Mcp-Protocol-Version", "2025-06-18")
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	if s.id != "" {
		request.Header.Set("Mcp-Session-Id", s.id)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if id := response.Header.Get("Mcp-Session-Id"); id != "" {
		s.id = id
	}
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %.200s", response.Status, reply)
	}
	return reply, err
}

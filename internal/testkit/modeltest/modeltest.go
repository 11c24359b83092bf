// Package modeltest is a scripted model on loopback that speaks the Anthropic
// Messages API. Each request gets the next reply of the script:
//
//	model := modeltest.Start(t,
//		modeltest.Call("shell", `{"command": "id -u"}`),
//		modeltest.Say("Done."),
//	)
//	// Run a task against model.URL, with modeltest.Key and modeltest.Model.
//	uid := model.Results()[0].Text
//
// Another key gets a 401 and another model a 404. A request that breaks one of
// the API's rules, or comes after the script's end, fails the test.
package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// The only key and model that a Server knows.
const (
	Key   = "scripted-model-key-4f1c9a"
	Model = "scripted-model"
)

// Server is a running scripted model.
type Server struct {
	URL string // the base URL

	t        testing.TB
	mu       sync.Mutex
	script   []Reply
	requests []Request
	thoughts map[string][]Block // by tool_use id: the thinking that must come back with it
}

// Start serves the script until the test ends.
func Start(t testing.TB, script ...Reply) *Server {
	s := &Server{t: t, script: script, thoughts: map[string][]Block{}}
	listener := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	s.URL = listener.URL
	return s
}

// Add appends replies to the script.
func (s *Server) Add(script ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, script...)
}

// Requests returns the requests that the script has answered, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Results returns every tool result in the latest request's conversation, in order.
func (s *Server) Results() []Result {
	requests := s.Requests()
	if len(requests) == 0 {
		return nil
	}
	return requests[len(requests)-1].Results()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client has gone.
	}
	request := Request{Header: r.Header, Body: string(body)}
	err = json.Unmarshal(body, &request)
	switch {
	case r.Method != http.MethodPost || r.URL.Path != "/v1/messages":
		refuse(w, http.StatusNotFound, "Not found")
		return
	case r.Header.Get("Authorization") != "Bearer "+Key && r.Header.Get("X-Api-Key") != Key:
		refuse(w, http.StatusUnauthorized, "invalid API key")
		return
	case err == nil && request.Model != Model:
		refuse(w, http.StatusNotFound, "model: "+request.Model)
		return
	}
	var reply Reply
	if err == nil {
		reply, err = s.next(request)
	}
	if err != nil {
		s.t.Errorf("the model refused a request: %v", err)
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	reply.send(w, r)
}

func (s *Server) next(request Request) (Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := request.check(s.thoughts); err != nil {
		return Reply{}, err
	}
	if len(s.script) == 0 {
		return Reply{}, errors.New("the script has no reply left")
	}
	s.requests = append(s.requests, request)
	reply := s.script[0]
	s.script = s.script[1:]

	reply.blocks = slices.Clone(reply.blocks)
	for i := range reply.blocks {
		if block := &reply.blocks[i]; block.Type == "tool_use" {
			block.ID = fmt.Sprintf("toolu_%d_%d", len(s.requests), i)
			s.thoughts[block.ID] = thinkingIn(reply.blocks)
		}
	}
	return reply, nil
}

var errorTypes = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
	404: "not_found_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error",
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": errorTypes[status], "message": message}})
}

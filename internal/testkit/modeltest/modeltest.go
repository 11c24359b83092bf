// Package modeltest is a scripted model on loopback that speaks Anthropic's
// Messages API or OpenAI's Chat Completions. Each request gets the next reply
// of the script, and one script suits both:
//
//	model := modeltest.OpenAI.Start(t,
//		modeltest.Call("shell", `{"command": "id -u"}`),
//		modeltest.Say("Done."),
//	)
//	// Run a task against model.URL, with modeltest.Key and modeltest.Model.
//	uid := model.Results()[0].Text
//
// Where a turn may be asked twice, as after a crash, use [API.Serve].
//
// Another key gets a 401 and another model a 404. A request that breaks one of
// the API's rules, or comes after the script's end, fails the test.
package modeltest

import (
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

// An API is named as a spec's model.provider names it.
type API string

// The APIs that a Server can speak.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
)

// APIs lists them, for a test that runs on each.
var APIs = []API{Anthropic, OpenAI}

// A dialect is one API's wire format and rules.
type dialect interface {
	// paths returns the base URL's path, and the one that is served.
	paths() (base, served string)
	authorized(http.Header) bool
	// read refuses what the real API would, and also a request that does not stream.
	read(header http.Header, body []byte, thoughts map[string][]Block) (Request, error)
	refuse(http.ResponseWriter, failure)
	send(stream, Reply)
}

// Server is a running scripted model.
type Server struct {
	URL string // the base URL

	t       testing.TB
	dialect dialect
	answer  func(Request) Reply // nil: follow the script

	mu       sync.Mutex
	script   []Reply
	requests []Request
	thoughts map[string][]Block // by call id: the thinking that must come back with it
}

// Start serves the script as [Anthropic] does.
func Start(t testing.TB, script ...Reply) *Server { return Anthropic.Start(t, script...) }

// Start serves the script until the test ends.
func (a API) Start(t testing.TB, script ...Reply) *Server {
	s := a.Serve(t, nil)
	s.Add(script...)
	return s
}

// Serve replies to each request with answer's result, one request at a time.
// The function must not call the Server's methods.
func (a API) Serve(t testing.TB, answer func(Request) Reply) *Server {
	s := &Server{t: t, dialect: anthropic{}, answer: answer, thoughts: map[string][]Block{}}
	if a == OpenAI {
		s.dialect = openAI{}
	}
	listener := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	base, _ := s.dialect.paths()
	s.URL = listener.URL + base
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
	var reply Reply
	switch _, served := s.dialect.paths(); {
	case r.Method != http.MethodPost || r.URL.Path != served:
		reply.failure = failure{status: http.StatusNotFound, message: "Not found"}
	case !s.dialect.authorized(r.Header):
		reply.failure = failure{status: http.StatusUnauthorized, message: "invalid API key"}
	default:
		if reply, err = s.next(r.Header, body); err != nil {
			s.t.Errorf("the model refused a request: %v", err)
			reply.failure = failure{status: http.StatusBadRequest, message: err.Error()}
		}
	}
	if reply.gate != nil {
		select {
		case <-reply.gate:
		case <-r.Context().Done():
			return
		}
	}
	if reply.failure.status != 0 {
		s.dialect.refuse(w, reply.failure)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	s.dialect.send(stream{w}, reply)
}

func (s *Server) next(header http.Header, body []byte) (reply Reply, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request, err := s.dialect.read(header, body, s.thoughts)
	request.Header, request.Body = header, string(body)
	switch {
	case err != nil:
		return Reply{}, err
	case request.Model != Model:
		return Reply{failure: failure{status: http.StatusNotFound, message: "model: " + request.Model}}, nil
	case s.answer != nil:
		reply = s.answer(request)
	case len(s.script) == 0:
		return Reply{}, errors.New("the script has no reply left")
	default:
		reply, s.script = s.script[0], s.script[1:]
	}
	s.requests = append(s.requests, request)

	reply.blocks = slices.Clone(reply.blocks)
	for i := range reply.blocks {
		if block := &reply.blocks[i]; block.Type == "tool_use" {
			block.ID = fmt.Sprintf("toolu_%d_%d", len(s.requests), i)
			s.thoughts[block.ID] = thinkingIn(reply.blocks)
		}
	}
	reply.failure.toolAt = slices.Index(request.ToolNames(), reply.failure.tool)
	reply.metered = request.metered
	return reply, nil
}

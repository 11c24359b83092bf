package dock

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/internal/burst"
)

// largestRequest bounds a JSON request; the largest is a tool call's arguments.
const largestRequest = 64 << 20

// largestTrailer is within what net/http's client reads.
const largestTrailer = 3500

// An endpoint is a handler that can fail, before or after it has begun to answer.
type endpoint func(*response, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Trailer", api.ErrorTrailer)
	out := &response{http: w, body: burst.NewWriter(w, w.(http.Flusher).Flush)}
	err := e(out, r)
	out.body.Close()
	if err == nil {
		return
	}
	failure, ok := errors.AsType[*api.Error](err)
	if !ok {
		failure = &api.Error{Message: err.Error()}
	}
	encoded, _ := json.Marshal(failure)
	if out.begun {
		for short := *failure; len(encoded) > largestTrailer && len(short.Message) > 10; {
			short.Message = strings.ToValidUTF8(short.Message[:len(short.Message)*3/4], "") + "…"
			encoded, _ = json.Marshal(short)
		}
		w.Header().Set(api.ErrorTrailer, string(encoded))
	} else {
		http.Error(w, string(encoded), http.StatusUnprocessableEntity)
	}
}

// A response is a streamed answer that knows whether it has begun.
type response struct {
	http  http.ResponseWriter
	body  *burst.Writer
	begun bool
}

func (r *response) Write(p []byte) (int, error) {
	r.begun = true
	return r.body.Write(p)
}

// streams serves a JSON request with any number of JSON values.
func streams[Request, Reply any](serve func(*http.Request, Request, func(Reply) error) error) endpoint {
	return func(w *response, r *http.Request) error {
		// Reading to the end is what lets net/http notice that the client has left.
		body, err := io.ReadAll(http.MaxBytesReader(w.http, r.Body, largestRequest))
		if err != nil {
			return fmt.Errorf("reading the request (at most %d MiB): %w", largestRequest>>20, err)
		}
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return fmt.Errorf("reading the request: %w", err)
		}
		encoder := api.NewEncoder(w)
		return serve(r, request, func(reply Reply) error { return encoder.Encode(reply) })
	}
}

// answers serves a JSON request with one JSON value.
func answers[Request, Reply any](serve func(*http.Request, Request) (Reply, error)) endpoint {
	return streams(func(r *http.Request, request Request, send func(Reply) error) error {
		reply, err := serve(r, request)
		if err != nil {
			return err
		}
		return send(reply)
	})
}

package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"path/filepath"
	"syscall"

	"sleevedock/internal/unixsocket"
)

// A Client talks to the dock that runs in one home.
type Client struct {
	http *http.Client
}

// NewClient returns a client for the dock in home. It connects on first use.
func NewClient(home string) *Client {
	return &Client{http: &http.Client{Transport: &http.Transport{
		// On a reused connection net/http may send a request again by itself.
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := unixsocket.Dial(ctx, filepath.Join(home, SocketName))
			if err != nil {
				return nil, explainDial(home, err)
			}
			return conn, nil
		},
	}}}
}

func explainDial(home string, err error) *Error {
	if failure := explainService(home, err); failure != nil {
		return failure
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return &Error{cause: ErrNotRunning, Message: "no dock is running in " + home, Remedy: "start one with `dock up` or `dock serve`, or set DOCK_HOME to where yours runs"}
	case errors.Is(err, fs.ErrPermission):
		return &Error{Message: "you may not use the dock in " + home, Remedy: "run this as the dock's owner, or join its group"}
	}
	return &Error{Message: fmt.Sprintf("connecting to the dock in %s: %v", home, err)}
}

// ErrNotRunning is the cause of the error when no dock answers.
var ErrNotRunning = errors.New("no dock is running")

// ErrInterrupted means that the dock went away after the request was made, so
// the request may or may not have taken effect.
var ErrInterrupted = errors.New("the dock stopped before it answered")

// send returns the answer's body, which ends in the dock's error if it sent one.
func (c *Client) send(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://dock"+path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		if refusal, ok := errors.AsType[*Error](err); ok {
			return nil, refusal
		}
		return nil, interrupted(ctx)
	}
	if response.StatusCode == http.StatusOK {
		return answer{ctx, response}, nil
	}
	defer response.Body.Close()
	refusal := new(Error)
	if json.NewDecoder(response.Body).Decode(refusal) != nil {
		return nil, &Error{Message: "the dock answered " + response.Status, Remedy: "restart it, so that it is the same version as this command"}
	}
	return nil, refusal
}

func interrupted(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return ErrInterrupted
}

type answer struct {
	ctx      context.Context
	response *http.Response
}

func (a answer) Close() error { return a.response.Body.Close() }

func (a answer) Read(p []byte) (int, error) {
	n, err := a.response.Body.Read(p)
	if err == nil {
		return n, nil
	}
	if err != io.EOF {
		return n, interrupted(a.ctx)
	}
	failure := new(Error)
	if json.Unmarshal([]byte(a.response.Trailer.Get(ErrorTrailer)), failure) == nil {
		return n, failure
	}
	return n, io.EOF
}

// none stands for an empty request or answer.
type none struct{}

// stream sends request as JSON and yields each value of the answer.
func stream[Reply, Request any](ctx context.Context, c *Client, method, path string, request Request) iter.Seq2[Reply, error] {
	return func(yield func(Reply, error) bool) {
		var nothing Reply
		var encoded bytes.Buffer
		if err := NewEncoder(&encoded).Encode(request); err != nil {
			yield(nothing, err)
			return
		}
		body, err := c.send(ctx, method, path, &encoded)
		if err != nil {
			yield(nothing, err)
			return
		}
		defer body.Close()
		for decoder := json.NewDecoder(body); ; {
			var reply Reply
			err := decoder.Decode(&reply)
			if err == io.EOF || !yield(reply, err) || err != nil {
				return
			}
		}
	}
}

// exchange is stream for an answer of one value.
func exchange[Reply, Request any](ctx context.Context, c *Client, method, path string, request Request) (Reply, error) {
	for reply, err := range stream[Reply](ctx, c, method, path, request) {
		return reply, err
	}
	var nothing Reply
	return nothing, ErrInterrupted
}

// NewEncoder returns an encoder that leaves <, > and & in raw JSON as they were.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

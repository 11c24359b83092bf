// Package builtin is the MCP server that gives a sleeve its own tools: shell,
// read_file, write_file, edit_file, list_files and fetch. The guest calls
// [Serve] on its standard input and output.
//
// The container is the boundary, not these tools: they reach whatever the shell
// can. The protocol is a plain JSON-RPC loop, which keeps the guest small.
package builtin

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

const protocolVersion = "2025-11-25"

// JSON-RPC's error codes.
const (
	parseError     = -32700
	methodNotFound = -32601
	invalidParams  = -32602
)

type request struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		RequestID json.RawMessage `json:"requestId"`
	} `json:"params"`
}

type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  any             `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

type server struct {
	tools   []tool
	calls   sync.WaitGroup
	cancels sync.Map // a running call's id to its context.CancelFunc

	sending sync.Mutex
	out     *json.Encoder
	sendErr error
}

// Serve answers requests until in ends, then stops the calls still running and
// waits for them. Relative paths, and the shell, start at workspace.
func Serve(in io.Reader, out io.Writer, workspace string) error {
	s := &server{tools: toolsIn(workspace), out: json.NewEncoder(out)}
	s.out.SetEscapeHTML(false)
	ctx, cancel := context.WithCancel(context.Background())
	err := s.read(ctx, bufio.NewReader(in))
	cancel()
	s.calls.Wait()
	return errors.Join(err, s.sendErr)
}

func (s *server) read(ctx context.Context, in *bufio.Reader) error {
	for {
		line, err := in.ReadBytes('\n')
		if len(bytes.TrimSpace(line)) > 0 {
			s.handle(ctx, line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *server) handle(ctx context.Context, line []byte) {
	var r request
	if err := json.Unmarshal(line, &r); err != nil {
		s.refuse(r, parseError, err.Error())
		return
	}
	switch {
	case r.Method == "notifications/cancelled":
		if cancel, ok := s.cancels.Load(string(r.Params.RequestID)); ok {
			cancel.(context.CancelFunc)()
		}
	case r.ID == nil || r.Method == "": // Neither a notification nor a response is answered.
	case r.Method == "initialize":
		s.send(response{ID: r.ID, Result: json.RawMessage(`{"protocolVersion":"` + protocolVersion +
			`","capabilities":{"tools":{}},"serverInfo":{"name":"dock","version":"1"}}`)})
	case r.Method == "ping":
		s.send(response{ID: r.ID, Result: struct{}{}})
	case r.Method == "tools/list":
		s.send(response{ID: r.ID, Result: map[string][]tool{"tools": s.tools}})
	case r.Method == "tools/call":
		s.call(ctx, r)
	default:
		s.refuse(r, methodNotFound, fmt.Sprintf("there is no method %q", r.Method))
	}
}

func (s *server) call(ctx context.Context, r request) {
	for _, t := range s.tools {
		if t.Name != r.Params.Name {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		s.cancels.Store(string(r.ID), cancel)
		s.calls.Go(func() {
			defer cancel()
			outcome := t.call(ctx, r.Params.Arguments)
			s.cancels.Delete(string(r.ID))
			if ctx.Err() == nil { // Nobody waits for a cancelled call.
				s.send(response{ID: r.ID, Result: outcome})
			}
		})
		return
	}
	s.refuse(r, invalidParams, fmt.Sprintf("there is no tool %q", r.Params.Name))
}

func (s *server) refuse(r request, code int, message string) {
	s.send(response{ID: r.ID, Error: &rpcError{Code: code, Message: message}})
}

func (s *server) send(r response) {
	r.Version = "2.0"
	s.sending.Lock()
	defer s.sending.Unlock()
	if s.sendErr == nil {
		s.sendErr = s.out.Encode(r)
	}
}

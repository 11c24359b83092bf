package dock

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/call"
	"sleevedock/observe"
)

// listWait is how long a tool listing waits for servers that are starting.
const listWait = 10 * time.Second

type none struct{}

// routes is the local API. Whoever can open the socket may use all of it.
func (d *Dock) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /status", answers(func(*http.Request, none) (api.Status, error) {
		return d.status(), nil
	}))
	mux.Handle("GET /checkup", answers(func(r *http.Request, _ none) (api.Checkup, error) {
		return diagnoseMachine(r.Context(), d.options, d.Engine.Name()), nil
	}))
	mux.Handle("POST /check", answers(d.serveCheck))
	mux.Handle("POST /prune", answers(func(r *http.Request, _ none) (api.Pruned, error) {
		return d.prune(r.Context())
	}))
	mux.Handle("GET /events", streams(d.serveEvents))

	mux.Handle("GET /identity", answers(func(*http.Request, none) (api.Identity, error) {
		return api.Identity{PublicKey: d.identity.Public()}, nil
	}))
	mux.Handle("PUT /pairing", answers(func(r *http.Request, request api.PairRequest) (api.Pairing, error) {
		return d.pair(r.Context(), request, false)
	}))
	mux.Handle("DELETE /pairing", answers(func(r *http.Request, _ none) (api.Unpaired, error) {
		return d.unpair(r.Context())
	}))
	mux.Handle("GET /keys", answers(func(*http.Request, none) (api.KeyList, error) {
		return d.listKeys(), nil
	}))
	mux.Handle("PUT /key", answers(func(r *http.Request, request api.SetKeyRequest) (api.Key, error) {
		return d.setKey(r.Context(), request.Box)
	}))
	mux.Handle("DELETE /key", answers(func(r *http.Request, _ none) (api.Key, error) {
		return d.removeKey(r.Context(), r.FormValue("name"))
	}))

	mux.Handle("PUT /stack", streams(d.serveApply))
	mux.Handle("DELETE /stack", answers(func(r *http.Request, request api.RemoveRequest) (none, error) {
		return none{}, d.remove(r.Context(), r.FormValue("name"), request)
	}))
	mux.Handle("GET /stack/tools", streams(onStack(d, (*stack).serveTools)))
	mux.Handle("POST /stack/call", streams(onStack(d, (*stack).serveCall)))
	mux.Handle("POST /stack/update", streams(onStack(d, func(s *stack, ctx context.Context, _ none, send func(api.Update) error) error {
		return d.update(ctx, s, send)
	})))
	mux.Handle("POST /stack/test", streams(onStack(d, d.serveTest)))
	mux.Handle("GET /stack/changes", streams(onStack(d, (*stack).serveChanges)))
	mux.Handle("POST /stack/accept", streams(onStack(d, (*stack).serveAccept)))
	mux.Handle("GET /stack/logs", streams(onStack(d, (*stack).serveLogs)))
	mux.Handle("/stack/files", endpoint(d.serveFiles))
	d.runRoutes(mux)
	d.approvalRoutes(mux)
	d.loginRoutes(mux)
	d.backupRoutes(mux)
	d.accessRoutes(mux)
	return mux
}

// onStack runs a method of the stack that the request names.
func onStack[Request, Reply any](d *Dock, method func(*stack, context.Context, Request, func(Reply) error) error) func(*http.Request, Request, func(Reply) error) error {
	return func(r *http.Request, request Request, send func(Reply) error) error {
		s, err := d.stack(r.FormValue("name"))
		if err != nil {
			return err
		}
		return method(s, r.Context(), request, send)
	}
}

func (d *Dock) serveApply(r *http.Request, request api.ApplyRequest, send func(api.StackStatus) error) error {
	applied, err := d.apply(r.Context(), request)
	if err != nil {
		return err
	}
	return applied.settle(r.Context(), send)
}

func (d *Dock) serveEvents(r *http.Request, query observe.Query, send func(observe.Event) error) error {
	for event, err := range d.events.Events(r.Context(), query) {
		if err == nil {
			err = send(event)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(r.Context())
}

func (d *Dock) serveFiles(w *response, r *http.Request) error {
	query := r.URL.Query()
	s, err := d.stack(query.Get("name"))
	if err != nil {
		return err
	}
	if r.Method == http.MethodPut {
		return s.copyIn(r.Context(), query.Get("path"), r.Body)
	}
	return s.copyOut(r.Context(), query.Get("path"), w)
}

func (s *stack) serveTools(ctx context.Context, _ none, send func(api.ToolList) error) error {
	ctx, cancel := context.WithTimeout(ctx, listWait)
	defer cancel()
	s.awaitLists(ctx)
	list := api.ToolList{Tools: []json.RawMessage{}}
	for _, tool := range s.path.Tools() {
		list.Tools = append(list.Tools, tool.Definition)
	}
	return send(list)
}

func (s *stack) serveCall(ctx context.Context, request api.CallRequest, send func(api.CallReply) error) error {
	made := call.Request{Caller: "cli", Tool: request.Tool, Arguments: request.Arguments, Full: request.Full}
	made.OnWait = func(approval call.Approval) {
		_ = send(api.CallReply{Approval: approval.ID}) // a client that has left ends the wait through ctx
	}
	result := s.path.Call(ctx, made)
	reply := api.CallReply{Outcome: result.Outcome}
	if request.JSON {
		reply.Result = result.JSON
	} else {
		reply.Text = result.Text()
	}
	err := send(reply)
	if err != nil && (result.Outcome == observe.OK || result.Outcome == observe.ToolError) {
		s.path.Undelivered(made)
	}
	return err
}

func (s *stack) serveLogs(ctx context.Context, request api.LogsRequest, send func(api.LogLine) error) error {
	var names []string
	for _, server := range s.current().servers {
		names = append(names, server.name)
	}
	if request.Server != "" && !slices.Contains(names, request.Server) {
		return &api.Error{Message: "stack " + s.name + " has no server named " + request.Server, Remedy: choices(names, "")}
	}
	ctx, cancel := s.within(ctx)
	defer cancel()
	return s.logs.read(ctx, request, func(line api.LogLine) error {
		line.Text = s.current().masker.Mask(line.Text) // for keys set since the server started
		return send(line)
	})
}

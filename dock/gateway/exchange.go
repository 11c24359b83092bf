package gateway

import (
	"bytes"
	"context"
	"errors"
	"net/http"
)

const (
	methodInitialize = "initialize"
	methodCallTool   = "tools/call"
	methodListen     = "subscriptions/listen"
	methodCancelled  = "notifications/cancelled"
)

var errCancelled = errors.New("the client cancelled the request")

// An exchange is one HTTP request, or one message of a batch, with its reply.
type exchange struct {
	message
	body    []byte
	request *http.Request
	reply   reply

	tenant    *tenant
	session   *session // nil if the request names none
	modern    bool     // 2026-07-28 or later
	meta      meta
	abilities abilities

	// ctx ends when the client leaves or cancels, or its session or grant ends.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func (x *exchange) post() {
	body, f := readBody(x.reply.w, x.request)
	switch {
	case f != nil:
		x.refuse(f)
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")):
		x.body = body
		x.run((*exchange).serveBatch)
	default:
		x.receive(body)
	}
}

func (x *exchange) receive(body []byte) {
	x.body = body
	if f := x.parse(body); f != nil {
		x.modern = x.request.Header.Get(versionHeader) >= firstModern
		x.refuse(f)
		return
	}
	x.run((*exchange).route)
}

// run checks and admits the exchange, and has serve answer it.
func (x *exchange) run(serve func(*exchange)) {
	x.ctx, x.cancel = context.WithCancelCause(x.request.Context())
	defer x.cancel(nil)

	f := x.checkRevision()
	if f == nil {
		sessionID := x.request.Header.Get(sessionHeader)
		if x.Method == methodInitialize || x.modern && x.request.Method == http.MethodPost {
			sessionID = ""
		}
		f = x.tenant.enter(x, sessionID)
	}
	if f != nil {
		x.refuse(f)
		return
	}
	defer x.tenant.leave(x)
	defer x.reply.close()
	serve(x)
}

func (x *exchange) route() {
	switch {
	case !x.isRequest():
		x.takeNote()
		x.reply.w.WriteHeader(http.StatusAccepted)
	case x.Method == methodCallTool:
		x.callTool()
	case x.Method == methodListen && x.modern:
		x.listen()
	default:
		x.serveBySDK()
	}
}

// takeNote acts on a notification or a response. Without a session an id could
// be any client's, so such a client cancels by closing its request.
func (x *exchange) takeNote() {
	switch {
	case x.session == nil:
	case x.Method == methodCancelled:
		x.tenant.interrupt(errCancelled, func(other *exchange) bool {
			return other.session == x.session && other.isRequest() && bytes.Equal(other.ID, x.Params.RequestID)
		})
	case x.Method == "":
		x.takeAnswer()
	}
}

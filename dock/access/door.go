// Package access is the ways into a dock's stacks: the [Tokens], the [Listener]
// on the network, and the [Door] that checks each request and passes it on.
//
//	tokens, err := access.OpenTokens(ctx, db)
//	listener, err := access.Listen(settings, keptCertificate, log)
//	door := &access.Door{Tokens: tokens, Gateway: g, Stack: find, Runs: runs, Metrics: metrics}
//	err = door.Server(listener, log).Serve(listener)
//
// The listener serves /mcp/STACK, /runs/STACK and /metrics, and nothing else.
package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"sleevedock/dock/api"
	"sleevedock/dock/gateway"
)

const (
	// mostRequests at once for each token keeps one of them from taking every connection.
	mostRequests = 1024
	// largestReply bounds what a client may still say to a call that is draining.
	largestReply = 1 << 20
)

var (
	// errNoToken is the same whatever is wrong, so that it tells nobody which stacks exist.
	errNoToken = &api.Error{
		Message: "the token is missing, unknown, expired, revoked or for something else",
		Remedy:  "send `Authorization: Bearer TOKEN`; `dock token` on the dock's machine makes one",
	}
	errBusy     = &api.Error{Message: "this token has too many requests open", Remedy: "wait for some to end"}
	errDraining = &api.Error{Message: "the dock is stopping", Remedy: "try again when it is back"}
	errNoRoute  = &api.Error{Message: "there is nothing here for this method and path", Remedy: "a stack is at /mcp/STACK, and its runs are at /runs/STACK"}
)

// A Door lets requests through to the stacks.
type Door struct {
	Tokens  *Tokens
	Gateway *gateway.Gateway
	Stack   func(name string) (gateway.Stack, error)
	Runs    Runs
	Metrics http.Handler

	draining atomic.Bool
}

// Drain refuses new MCP requests, in a way that proves that they were not acted on.
// Calls under way can still be answered and cancelled.
func (d *Door) Drain() { d.draining.Store(true) }

// Server returns the server for a listener.
func (d *Door) Server(l *Listener, log *slog.Logger) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("/mcp/{stack}", d.guard(d.ServeMCP))
	mux.Handle("/mcp/{stack}/{$}", d.guard(d.ServeMCP))
	mux.Handle("POST /runs/{stack}", d.guard(d.Runs.serve(d.Runs.start)))
	mux.Handle("GET /runs/{stack}/{run}", d.guard(d.Runs.serve(d.Runs.find)))
	mux.Handle("POST /runs/{stack}/{run}/cancel", d.guard(d.Runs.serve(d.Runs.cancel)))
	metrics := d.Metrics
	if !l.private {
		metrics = d.guard(func(w http.ResponseWriter, r *http.Request, _ *Pass) { d.Metrics.ServeHTTP(w, r) })
	}
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { turnAway(w, http.StatusNotFound, errNoRoute) })

	// There is no write timeout: a stream lasts as long as its token.
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := l.checkSite(r); err != nil {
				turnAway(w, http.StatusForbidden, err)
				return
			}
			mux.ServeHTTP(w, r)
		}),
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug), // any stranger can cause these
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
	}
}

type passHandler func(http.ResponseWriter, *http.Request, *Pass)

// guard asks for a token of the route's stack or, where it has none, for the metrics.
func (d *Door) guard(next passHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var pass *Pass
		if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			pass = d.Tokens.Check(strings.TrimSpace(secret), r.PathValue("stack"))
		}
		if pass == nil {
			d.refuseToken(w)
			return
		}
		defer pass.requests.Add(-1)
		if pass.requests.Add(1) > mostRequests {
			turnAway(w, http.StatusTooManyRequests, errBusy)
			return
		}
		next(w, r, pass)
	})
}

func (d *Door) refuseToken(w http.ResponseWriter) {
	if d.draining.Load() { // a good token may have ended with the dock
		turnAway(w, http.StatusServiceUnavailable, errDraining)
		return
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="dock"`)
	turnAway(w, http.StatusUnauthorized, errNoToken)
}

// ServeMCP hands a request that has a pass to the gateway.
func (d *Door) ServeMCP(w http.ResponseWriter, r *http.Request, pass *Pass) {
	if d.draining.Load() && !concernsOpenCall(r) {
		Refuse(w, http.StatusServiceUnavailable, errDraining)
		return
	}
	stack, err := d.Stack(pass.Stack)
	if err != nil {
		d.refuseToken(w)
		return
	}
	d.Gateway.Serve(w, r, stack, pass.Grant)
}

// concernsOpenCall reports whether r holds a notification or an answer, and leaves its body to be read again.
func concernsOpenCall(r *http.Request) bool {
	body, err := io.ReadAll(io.LimitReader(r.Body, largestReply))
	r.Body = io.NopCloser(bytes.NewReader(body))
	message := gjson.ParseBytes(body)
	return err == nil && len(body) < largestReply && message.Get("id").Exists() != message.Get("method").Exists()
}

// Refuse answers a request that was not acted on.
func Refuse(w http.ResponseWriter, status int, err error) {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		refusal = &api.Error{Message: err.Error()}
	}
	w.Header().Set(api.RefusalHeader, "true")
	writeJSON(w, status, refusal)
}

// turnAway also hangs up, so that nobody holds a connection without a token.
func turnAway(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Connection", "close")
	Refuse(w, status, err)
}

func writeJSON[Body *api.Error | api.RunReport](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has left
}

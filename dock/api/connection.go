package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sleevedock/dock/link"
)

// ConnectionVariable holds a connection string. It keeps the token out of the arguments, which every user of a machine can read.
const ConnectionVariable = "DOCK_CONNECTION"

// A Connection is all that a client needs to use one stack of a dock elsewhere.
type Connection struct {
	Address link.Address
	Stack   string
	token   string
}

// NewConnection returns the connection that a token opens.
func NewConnection(address link.Address, stack, token string) Connection {
	return Connection{Address: address, Stack: stack, token: token}
}

// IsConnection tells what is meant as a connection string, even a damaged one, from a stack's name.
func IsConnection(text string) bool { return strings.ContainsAny(text, ":@/") }

var errNoConnection = &Error{
	Message: "the connection string is damaged or cut short; it looks like https://TOKEN@HOST:PORT/mcp/STACK#pin=DIGEST, with http:// only for loopback",
	Remedy:  "copy all that `dock token STACK --connection` printed",
}

// ParseConnection reads a pasted connection string. Its error never quotes it.
func ParseConnection(text string) (Connection, error) {
	u, err := url.Parse(strings.Trim(strings.Join(strings.Fields(text), ""), "\ufeff\"'<>`"))
	if err != nil || u.User.Username() == "" {
		return Connection{}, errNoConnection
	}
	stack, found := strings.CutPrefix(strings.TrimSuffix(u.Path, "/"), "/mcp/")
	address, err := link.ParseAddress(u.Scheme + "://" + u.Host + "/#" + u.Fragment)
	if err != nil || !found || stack == "" {
		return Connection{}, errNoConnection
	}
	return NewConnection(address, stack, u.User.Username()), nil
}

// String is the stack's URL, without the token.
func (c Connection) String() string { return c.Address.Origin() + "/mcp/" + url.PathEscape(c.Stack) }

// Reveal is what people paste.
func (c Connection) Reveal() string {
	text := strings.Replace(c.String(), "://", "://"+c.token+"@", 1)
	if _, pin, pinned := strings.Cut(c.Address.String(), "#"); pinned {
		text += "#" + pin
	}
	return text
}

// A Remote starts and follows the runs of a connection's token.
type Remote struct{ runs Endpoint }

// Remote returns a client for the stack's runs.
func (c Connection) Remote() Remote { return Remote{c.endpoint("/runs/")} }

// StartRun stores a task in the stack's queue.
func (r Remote) StartRun(ctx context.Context, request RunRequest) (RunReport, error) {
	body, _ := json.Marshal(RunRequest{Task: request.Task, Continues: request.Continues})
	return r.report(ctx, http.MethodPost, "", http.Header{"Idempotency-Key": {request.Key}}, body)
}

// Run returns a run at its end or after wait, less the first lines of its transcript.
func (r Remote) Run(ctx context.Context, id string, wait time.Duration, after int) (RunReport, error) {
	return r.report(ctx, http.MethodGet, fmt.Sprintf("/%s?wait=%s&after=%d", url.PathEscape(id), wait, after), http.Header{}, nil)
}

// CancelRun ends a run and returns it. One that has already ended stays as it is.
func (r Remote) CancelRun(ctx context.Context, id string) (RunReport, error) {
	return r.report(ctx, http.MethodPost, "/"+url.PathEscape(id)+"/cancel", http.Header{}, nil)
}

func (r Remote) report(ctx context.Context, method, path string, header http.Header, body []byte) (report RunReport, err error) {
	at := r.runs
	at.url += path
	response, err := at.Do(ctx, method, header, bytes.NewReader(body))
	if err != nil {
		return report, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError: // a proxy's word for a dock that is away
		return report, &Error{cause: ErrNotRunning, Message: r.runs.url + " answered " + response.Status}
	case status >= http.StatusMultipleChoices:
		return report, &Error{Message: r.runs.url + " answered " + response.Status, Remedy: "check that the connection string names a dock, and that any proxy passes /runs/ to it"}
	case json.NewDecoder(response.Body).Decode(&report) != nil:
		return report, interrupted(ctx)
	}
	return report, nil
}

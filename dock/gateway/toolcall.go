package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

// complete is the member that 2026-07-28 wants in every final result.
const complete = `"resultType":"complete"`

// A toolCall is a call on its way along the path.
type toolCall struct {
	request call.Request
	// client is the exchange that waits for the answer. Only a roundTrips changes it.
	client atomic.Pointer[exchange]

	mu       sync.Mutex
	waiting  string  // says what approval the call waits for; empty once it goes on
	reminded float64 // reports of that wait, which the server's own progress must exceed
}

func (x *exchange) callTool() {
	arguments := x.Params.Arguments
	if arguments.Kind() == 'n' {
		arguments = nil
	}
	switch {
	case x.Params.Name == "":
		x.refuse(invalidParams("name the tool to call"))
		return
	case arguments != nil && arguments.Kind() != '{':
		x.refuse(invalidParams("a tool's arguments must be a JSON object"))
		return
	case x.Params.RequestState != "":
		x.resume()
		return
	}

	c := x.newToolCall(json.RawMessage(arguments))
	if x.abilities.forms && x.modern {
		x.callInRoundTrips(c)
		return
	}
	if x.abilities.forms && x.reply.canStream {
		c.request.Elicit = x.elicitOnStream
	}
	x.conclude(c, x.tenant.Path.Call(x.ctx, c.request))
}

func (x *exchange) newToolCall(arguments json.RawMessage) *toolCall {
	grant := &x.tenant.grant
	c := &toolCall{request: call.Request{
		Caller: grant.Caller, Tool: x.Params.Name, Arguments: arguments, Meta: json.RawMessage(x.Params.Meta), NoBuiltins: !grant.Builtins,
	}}
	c.client.Store(x)
	c.request.OnWait, c.request.BeforeSend = c.beginWait, c.endWait
	if x.meta.progressToken != nil {
		c.request.OnProgress = c.progress
	}
	if x.abilities.logLevel != 0 {
		c.request.OnLog = c.log
	}
	return c
}

// conclude sends a call's result, and tells the path if it did not get out.
func (x *exchange) conclude(c *toolCall, result call.Result) {
	var err error
	switch cause := context.Cause(x.ctx); {
	case x.request.Context().Err() != nil:
		err = cause
	case errors.Is(cause, errCancelled):
		_ = x.reply.stream(comment) // the request must end, and a cancelled one gets no answer
		err = cause
	case x.modern && !gjson.GetBytes(result.JSON, "resultType").Exists():
		err = x.reply.answer(http.StatusOK, x.ID, "result", withMember(result.JSON, complete))
	default:
		err = x.reply.answer(http.StatusOK, x.ID, "result", result.JSON)
	}
	if err != nil {
		x.tenant.lose(c, result)
	}
}

// lose records that a call's client will never see its result.
func (t *tenant) lose(c *toolCall, result call.Result) {
	if result.Outcome == observe.OK || result.Outcome == observe.ToolError {
		t.Path.Undelivered(c.request)
	}
}

// withMember puts a member at the start of an object that has others.
func withMember(object []byte, member string) []byte {
	return slices.Concat([]byte("{"+member+","), object[1:])
}

type progressParams struct {
	Token    jsontext.Value `json:"progressToken"`
	Progress float64        `json:"progress"`
	Total    float64        `json:"total,omitzero"`
	Message  string         `json:"message,omitzero"`
}

// progress passes on a server's report. As with log messages, one that cannot be sent is dropped.
func (c *toolCall) progress(report mcpclient.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	report.Progress += c.reminded
	if report.Total > 0 {
		report.Total += c.reminded
	}
	c.client.Load().report(report)
}

func (x *exchange) report(report mcpclient.Progress) {
	if token := x.meta.progressToken; token != nil {
		_ = x.reply.send(notification("notifications/progress", progressParams{token, report.Progress, report.Total, report.Message}))
	}
}

func (c *toolCall) log(params json.RawMessage) {
	x := c.client.Load()
	if wanted := x.abilities.logLevel; wanted != 0 && logLevels[gjson.GetBytes(params, "level").Str] >= wanted {
		_ = x.reply.send(notification("notifications/message", jsontext.Value(params)))
	}
}

type logParams struct {
	Level  string `json:"level"`
	Logger string `json:"logger"`
	Data   string `json:"data"`
}

// beginWait tells the client of an approval in each way that it listens, and
// again at each heartbeat, since progress is what restarts a client's timeout.
func (c *toolCall) beginWait(approval call.Approval) {
	text := fmt.Sprintf("Waiting for approval until %s. On the dock, run `dock approve %s` or `dock deny %[2]s`.",
		approval.Deadline.UTC().Format(time.RFC3339), approval.ID)
	c.mu.Lock()
	c.waiting = text
	c.mu.Unlock()

	x := c.client.Load()
	_ = x.reply.stream(comment) // a client that has left ends the wait through ctx
	if wanted := x.abilities.logLevel; wanted <= logLevels["notice"] && (wanted != 0 || !x.modern) {
		_ = x.reply.send(notification("notifications/message", logParams{"notice", "dock", text}))
	}
	c.remind()
	x.reply.everyBeat(c.remind)
}

func (c *toolCall) remind() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting != "" {
		c.client.Load().report(mcpclient.Progress{Progress: c.reminded, Message: c.waiting})
		c.reminded++
	}
}

func (c *toolCall) endWait(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = ""
	return nil
}

// tools returns the listed tools that the grant covers.
func (t *tenant) tools() []call.Tool {
	if t.grant.Builtins {
		return t.Path.Tools()
	}
	return t.Path.ToolsWithoutBuiltins()
}

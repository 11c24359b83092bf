// Package model asks a language model for its next reply. Fill in an
// [Endpoint], open it once for a run, and call Reply for each turn:
//
//	m, err := endpoint.Open()
//	reply, err := m.Reply(ctx, &conversation, tools)
//
// It speaks Anthropic's Messages API and OpenAI's Chat Completions, with the
// habits of the servers that imitate the latter. Nothing is read from the
// environment, and no redirect is followed. Errors quote the provider, which
// may echo the key, so mask them.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"sleevedock/dock/call"
	"sleevedock/sealing"
)

// MaxTools is the most tools that every provider takes.
const MaxTools = 128

// Reply's errors that a caller can act on.
var (
	ErrKeyRejected = errors.New("the model's key was rejected")
	ErrContextFull = errors.New("the conversation does not fit in the model's context")
)

// Endpoint says which model answers, and how to reach it.
type Endpoint struct {
	Provider, Model string
	BaseURL         *url.URL
	// Key is asked for each request, so a removed key stops a run at once.
	// For a server that needs none, it is nil or returns the zero Secret.
	Key       func() (sealing.Secret, error)
	Transport http.RoundTripper
	// Zero stands for the provider's default.
	ContextTokens, MaxOutputTokens int
	// OnWait, if set, hears why a turn will be asked again, and after how long.
	// The delay is zero if it is asked with something left out.
	OnWait func(reason error, delay time.Duration)
}

// A Model serves one run, one turn at a time.
type Model interface {
	// Reply returns the next reply whole. It waits out a rate limit or an outage
	// until ctx ends, and a broken stream or an address that has never answered for
	// a while. That is safe, since no tool runs on part of a reply. The conversation is left as it is.
	Reply(context.Context, *Conversation, []call.Tool) (Reply, error)
}

// An api is one provider's side of a single request.
type api interface {
	ask(context.Context, *exchange, *Conversation, []call.Tool) (Reply, error)
}

// Open sends nothing.
func (e Endpoint) Open() (Model, error) {
	c := &client{endpoint: e, refusedTools: map[toolVersion]bool{}, withheld: map[string]bool{}}
	switch e.Provider {
	case "anthropic":
		c.api = anthropicAPI{e}
	case "openai":
		c.api = newOpenAI(e)
	default:
		return nil, fmt.Errorf("there is no model provider %q: use anthropic or openai", e.Provider)
	}
	return c, nil
}

// Context is how many tokens a request and its reply may fill.
func (e Endpoint) Context() int {
	if e.Provider == "anthropic" {
		return cmp.Or(e.ContextTokens, 200_000)
	}
	return cmp.Or(e.ContextTokens, 128_000)
}

// Output is how much of the context to keep free for a reply.
func (e Endpoint) Output() int {
	return cmp.Or(e.MaxOutputTokens, min(32_000, e.Context()/4))
}

// source marks the model's own reasoning, which no other can verify.
func (e Endpoint) source() string {
	return e.Provider + "/" + e.Model
}

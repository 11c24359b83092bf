package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"sleevedock/dock/call"
)

const (
	// maxBreaks bounds the replies of one turn that may be billed, though no limit on tokens sees them.
	maxBreaks = 6
	// maxUnreached is the wait for an address that has never answered. It allows for a machine that is booting.
	maxUnreached = 2 * time.Minute
)

// A client asks a turn until it has a reply, and remembers what the provider refuses.
type client struct {
	endpoint     Endpoint
	api          api
	refusedTools map[toolVersion]bool
	withheld     map[string]bool // the items of omissions that helped
	reached      bool            // the address is known to be right
}

type toolVersion struct{ name, schema string }

func versionOf(tool call.Tool) toolVersion {
	return toolVersion{tool.Name, string(tool.InputSchema)}
}

// Reply answers a request that is refused for no known cause by trying it
// without its images, which not every model takes, or its reasoning, which not
// every server takes back, and Anthropic may refuse once what came before it has changed.
func (c *client) Reply(ctx context.Context, whole *Conversation, tools []call.Tool) (Reply, error) {
	sent := c.prepare(whole, c.withheld)
	reply, err := c.askWithTools(ctx, sent, tools)
	for _, omission := range omissionsFrom(sent) {
		if r, ok := errors.AsType[*refusal](err); !ok || !r.ofContent() {
			break
		}
		withheld := maps.Clone(c.withheld)
		for _, item := range omission.items {
			withheld[item] = true
		}
		c.tell(fmt.Errorf("asking again without %s, since %w", omission.name, c.explain(err)), 0)
		if reply, err = c.askWithTools(ctx, c.prepare(whole, withheld), tools); err == nil {
			c.withheld = withheld
		}
	}
	if err != nil {
		return Reply{}, c.explain(err)
	}
	reply.nameCalls(whole)
	if reply.Usage.Total() == 0 {
		reply.Usage = estimate(sent, tools, reply)
	}
	return reply, nil
}

// askWithTools leaves out each tool that the provider refuses, until its schema changes.
func (c *client) askWithTools(ctx context.Context, sent *Conversation, tools []call.Tool) (Reply, error) {
	for {
		tools = slices.DeleteFunc(slices.Clone(tools), func(t call.Tool) bool { return c.refusedTools[versionOf(t)] })
		reply, err := c.askPatiently(ctx, sent, tools)
		r, refused := errors.AsType[*refusal](err)
		if !refused {
			return reply, err
		}
		tool, blamed := r.blames(tools)
		if !blamed {
			return reply, err
		}
		c.refusedTools[versionOf(tool)] = true
		c.tell(fmt.Errorf("the tool %s is left out, since %w", tool.Name, c.explain(err)), 0)
	}
}

func (c *client) askPatiently(ctx context.Context, sent *Conversation, tools []call.Tool) (Reply, error) {
	delays := backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMultiplier(2), backoff.WithMaxInterval(time.Minute), backoff.WithMaxElapsedTime(0))
	c.reached = c.reached || len(sent.Turns) > 0
	for breaks := 0; ; {
		x := &exchange{transport: c.endpoint.Transport}
		reply, err := c.askOnce(ctx, x, sent, tools)
		if err != nil && ctx.Err() != nil {
			return Reply{}, context.Cause(ctx)
		}
		least, passing := mayPass(err)
		if !passing {
			return reply, err
		}
		delay, reason := max(least, delays.NextBackOff()), c.explain(err)
		if x.broke(err) {
			breaks++
		}
		c.reached = c.reached || x.body != nil || x.refusal != nil
		switch {
		case breaks == maxBreaks:
			return Reply{}, fmt.Errorf("the model's reply broke off %d times (%w): check any proxy on the way to it, then continue the run", breaks, reason)
		case !c.reached && delays.GetElapsedTime() >= maxUnreached:
			return Reply{}, fmt.Errorf("%w; it was tried for %v: check model.baseURL, and that the server runs", reason, delays.GetElapsedTime().Round(time.Second))
		}
		c.tell(reason, delay)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return Reply{}, fmt.Errorf("%w, while waiting because %w", context.Cause(ctx), reason)
		}
	}
}

func (c *client) askOnce(ctx context.Context, x *exchange, sent *Conversation, tools []call.Tool) (Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	x.silence = time.AfterFunc(maxSilence, func() { cancel(errStalled) })
	defer x.silence.Stop()
	if c.endpoint.Key != nil {
		key, err := c.endpoint.Key()
		if err != nil {
			return Reply{}, err
		}
		x.key = key.Reveal()
	}
	reply, err := c.api.ask(ctx, x, sent, tools)
	if err != nil && ctx.Err() != nil {
		err = outage{context.Cause(ctx)}
	}
	return reply, err
}

func (c *client) tell(reason error, delay time.Duration) {
	if c.endpoint.OnWait != nil {
		c.endpoint.OnWait(reason, delay)
	}
}

func (c *client) explain(err error) error {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.explain(c.endpoint)
	}
	if o, ok := errors.AsType[outage](err); ok {
		return fmt.Errorf("there was no reply from the model at %s: %w", c.endpoint.BaseURL, o.cause)
	}
	return err
}

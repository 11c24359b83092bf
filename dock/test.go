package dock

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"sleevedock/dock/api"
	"sleevedock/dock/call"
	"sleevedock/dock/machine"
	"sleevedock/dock/spec"
	"sleevedock/internal/printable"
)

const (
	testTime = 30 * time.Second
	// An install that outlasts a test goes on for this long, so that the next test finds it done.
	installTime = 10 * time.Minute
	testsAtOnce = 10
)

// test starts one server of a spec exactly as its stack would, beside any that
// is running, and lists its tools.
func (d *Dock) test(ctx context.Context, desired *spec.Spec, name string, managed bool) (api.Test, error) {
	i := slices.IndexFunc(desired.Servers, func(server spec.Server) bool { return server.Name == name })
	if i < 0 {
		return api.Test{}, &api.Error{Message: fmt.Sprintf("stack %s has no server named %q", desired.Name, name), Remedy: "`dock status` lists them"}
	}
	alone := *desired
	alone.Servers, alone.Schedule, alone.Notify = []spec.Server{desired.Servers[i]}, nil, nil
	alone.Servers[0].Enabled = true

	trial := d.newStack(desired.Name, managed)
	trial.trial = true
	if running, err := d.stack(desired.Name); err != nil || running.managed != managed {
		trial.volume = machine.ScratchVolume(strings.ToLower(rand.Text()))
	}
	answered := make(chan struct{})
	defer close(answered)
	if err := d.change(ctx, func(context.Context) error { return d.beginTrial(trial, &alone, answered) }); err != nil {
		return api.Test{}, err
	}

	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, testTime)
	defer cancel()
	_ = trial.settle(limited, ignoreStatus) // the status says how far it got
	result := api.Test{ServerStatus: trial.status().Servers[0], List: trial.listOf(name), Took: time.Since(began)}
	switch result.State {
	case api.ServerInstalling:
		result.Detail, result.Remedy = "still installing: "+result.Detail, "the install goes on; test again in a minute"
	case api.ServerStarting:
		result.Detail, result.Remedy = explainSilence(trial.logs.tail(0, name))
	}
	return result, ctx.Err()
}

var announcesPort = regexp.MustCompile(`(?i)\b(listening|running|started|serving)\b.*(\bport:? \d+|https?://\S+:\d+|\bon \S*:\d{2,5}\b)`)

// explainSilence gives the cause and remedy for a server that runs and does not answer, from its masked output.
func explainSilence(said string) (cause, remedy string) {
	cause, remedy = fmt.Sprintf("no answer within %s", testTime), "check that it is an MCP server, and what it needs to start"
	if announcesPort.MatchString(said) {
		cause += ": it seems to speak only HTTP, and a local server must speak stdio"
		remedy = "look for its stdio option, such as `--transport stdio`, or run it elsewhere and give its `url`"
	}
	if said != "" {
		cause += "; its last output:\n" + printable.Shorten(said, longestCause)
	}
	return cause, remedy
}

// beginTrial starts a stack that is in no listing, and ends it once the test has its answer.
func (d *Dock) beginTrial(trial *stack, desired *spec.Spec, answered <-chan struct{}) error {
	keys := d.keyring()
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.trials) >= testsAtOnce {
		return &api.Error{Message: "too many tests are under way on this dock", Remedy: "try again in a moment"}
	}
	d.trials[trial] = true
	trial.apply(revision{spec: desired}, keys, false)
	d.background.Go(func() {
		<-answered
		if trial.status().Servers[0].State == api.ServerInstalling {
			ctx, cancel := context.WithTimeout(context.Background(), installTime)
			defer cancel()
			_ = trial.settle(ctx, ignoreStatus)
		}
		trial.stopServers(0)
		if trial.volume != machine.WorkspaceVolume(trial.name) {
			_ = d.Engine.RemoveVolume(context.Background(), trial.volume) // the next start tries again
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.trials, trial)
	})
	return nil
}

// listOf describes, masked, all the tools that a server has, whatever the spec's filters.
func (s *stack) listOf(name string) []api.ServerTool {
	s.mu.Lock()
	defer s.mu.Unlock()
	list, server := []api.ServerTool{}, s.now.server(name)
	if server == nil {
		return list
	}
	for _, tool := range server.published.Tools {
		description, schema := gjson.GetBytes(tool.Definition, "description").Str, gjson.GetBytes(tool.Definition, "inputSchema").Raw
		list = append(list, api.ServerTool{
			Name:        printable.Shorten(server.masker.Mask(tool.Name), 200),
			Description: printable.Shorten(server.masker.Mask(description), 500),
			ReadOnly:    tool.ReadOnly,
			Tokens:      call.EstimateTokens(len(tool.Name) + len(description) + len(schema)),
		})
	}
	return list
}

// serveTest tests one of a stack's servers or, with no name, each that is switched on.
func (d *Dock) serveTest(s *stack, ctx context.Context, request api.TestRequest, send func(api.Test) error) error {
	now := s.current()
	names := []string{request.Server}
	if request.Server == "" {
		names = nil
		for _, server := range now.spec.Servers {
			if server.Enabled {
				names = append(names, server.Name)
			}
		}
	}
	for _, name := range names {
		result, err := d.test(ctx, now.spec, name, s.managed)
		if err == nil {
			err = send(result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

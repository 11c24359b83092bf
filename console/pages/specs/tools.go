package specs

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"sleevedock/console/draft"
	"sleevedock/console/flat"
	"sleevedock/console/fleet"
	"sleevedock/console/web"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
)

// toolsTimeout is a little more than a dock gives a test.
const toolsTimeout = 35 * time.Second

// A toolChoice is a server's real list of tools, or why a dock could not get it.
type toolChoice struct {
	Dock         string
	Tools        []tickedTool
	Ticked, Cost int
	Fault        *link.Fault
	Stderr       string
}

type tickedTool struct {
	link.Tool
	Ticked, Blocked bool
}

// alone returns a spec of one server and what it inherits, so that the rest may be half written.
func (s *serverForm) alone(d *draft.Draft) (string, error) {
	return rewrite("mcpServers: []\n", func(only *draft.Draft) error {
		for _, field := range []string{"env", "egress", "limits", "project", "role"} {
			if value := d.Get(draft.Path{field}); value != nil {
				only.Set(draft.Path{field}, draft.Copy(value))
			}
		}
		only.Set(serversPath.In("0"), draft.Copy(d.Get(s.path)))
		only.Set(serversPath.In("0", "name"), draft.Scalar(s.Name))
		return nil
	})
}

// listTools has a dock list the tools of one of the editor's servers.
func (h handlers) listTools(r *web.Request, e *editor, d *draft.Draft, s *serverForm) (*toolChoice, error) {
	source, err := s.alone(d)
	if err != nil {
		return nil, err
	}
	parsed, _ := check(cmp.Or(e.Name, "unsaved"), source, flat.Shares{Variables: e.shares.Variables})
	if parsed == nil {
		return &toolChoice{Fault: &link.Fault{Message: "No dock was asked, because this server has errors.", Remedy: "mend those that are marked"}}, nil
	}
	dock, ok := e.dockToAsk()
	if !ok {
		return &toolChoice{Fault: &link.Fault{Message: "No dock is online to start the server.", Remedy: "pair or start one, or type the tools' names"}}, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), toolsTimeout)
	defer cancel()
	applied, err := h.applied(ctx, e.stored, e.shares)
	if err != nil {
		return nil, err
	}
	server := parsed.Spec.Servers[0]
	var result link.TestResult
	if stack := stackOn(dock, e.Name); stack.Version == e.stored.Applied && runs(stack, applied, server) {
		var list link.ToolList
		list, err = h.docks.Tools(ctx, dock.ID, link.ToolsRequest{Stack: e.Name, Server: server.Name})
		result.Tools = list.Tools
	} else {
		if err := r.Audit("tested server", fmt.Sprintf("%s of spec %s, on %s", server.Name, parsed.Spec.Name, dock.Name)); err != nil {
			return nil, err
		}
		result, err = h.docks.Test(ctx, dock.ID, link.TestRequest{Stack: parsed.Spec.Name, Source: []byte(parsed.Source), Server: server.Name})
	}
	if err != nil {
		result.Fault = unanswered(dock.Name, err)
	}
	return newToolChoice(dock.Name, server, result), nil
}

func newToolChoice(dock string, server spec.Server, result link.TestResult) *toolChoice {
	choice := &toolChoice{Dock: dock, Fault: result.Fault, Stderr: result.Stderr}
	unfiltered := spec.Server{BlockedTools: server.BlockedTools}
	for _, tool := range result.Tools {
		ticked := server.Offers(tool.Name)
		if ticked {
			choice.Ticked, choice.Cost = choice.Ticked+1, choice.Cost+tool.Tokens
		}
		choice.Tools = append(choice.Tools, tickedTool{tool, ticked, !unfiltered.Offers(tool.Name)})
	}
	return choice
}

// dockToAsk prefers a ticked dock, which is where the spec's keys are likely to be.
func (e *editor) dockToAsk() (fleet.Dock, bool) {
	for _, ticked := range []bool{true, false} {
		if i := slices.IndexFunc(e.Picker.Docks, func(d pickedDock) bool { return d.Online && d.Ticked == ticked }); i >= 0 {
			return e.Picker.Docks[i].Dock, true
		}
	}
	return fleet.Dock{}, false
}

// runs reports whether a stack has this very server ready, so that none need be started.
func runs(stack link.StackStatus, applied *flat.Result, server spec.Server) bool {
	same := func(s spec.Server) bool {
		return s.Name == server.Name && reflect.DeepEqual(s.Remote, server.Remote) && reflect.DeepEqual(s.Local, server.Local)
	}
	ready := func(s link.ServerStatus) bool {
		return s.Name == server.Name && (s.State == link.Ready || s.State == link.Idle)
	}
	return applied != nil && !stack.SpecWaits && slices.ContainsFunc(applied.Spec.Servers, same) && slices.ContainsFunc(stack.Servers, ready)
}

// globMarks keeps a tool that is named like a pattern from standing for others.
var globMarks = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`)

// writeTicks changes a server's tools as little as will match what was ticked. A pattern stays
// unless it covers a tool that was unticked.
func (s *serverForm) writeTicks(d *draft.Draft, r *web.Request) {
	listed, ticked := r.PostForm[fmt.Sprintf("server%d.listed", s.Index)], r.PostForm[fmt.Sprintf("server%d.ticked", s.Index)]
	unticked := without(listed, ticked)
	was, _ := draft.Texts(d.Get(s.path.In("tools")))
	if len(listed) == 0 || was == nil && len(unticked) == 0 {
		return
	}
	kept := spec.Server{Tools: []string{}}
	for _, pattern := range was {
		if one := (spec.Server{Tools: []string{pattern}}); !slices.ContainsFunc(unticked, one.Offers) {
			kept.Tools = append(kept.Tools, pattern)
		}
	}
	tools := slices.Clone(kept.Tools)
	for _, name := range ticked {
		if !kept.Offers(name) {
			tools = append(tools, globMarks.Replace(name))
		}
	}
	if was == nil || !slices.Equal(tools, was) {
		d.Set(s.path.In("tools"), draft.List(tools))
	}
}

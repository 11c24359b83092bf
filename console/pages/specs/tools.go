package specs

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"sleevedock/console/fleet"
	"sleevedock/console/pages/specs/draft"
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

// listTools has a dock list the tools of the editor's server of that name.
func (h handlers) listTools(r *web.Request, e *editor, name string) (*toolChoice, error) {
	index := -1
	if e.parsed != nil {
		index = slices.IndexFunc(e.parsed.Servers, func(s spec.Server) bool { return s.Name == name })
	}
	if index < 0 {
		return &toolChoice{Fault: &link.Fault{Message: "No dock was asked, because the spec has errors.", Remedy: "mend those at the top of the page"}}, nil
	}
	dock, ok := e.dockToAsk()
	if !ok {
		return &toolChoice{Fault: &link.Fault{Message: "No dock is online to start the server.", Remedy: "pair or start one, or type the tools' names"}}, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), toolsTimeout)
	defer cancel()
	applied, err := h.applied(ctx, e.stored)
	if err != nil {
		return nil, err
	}
	server := e.parsed.Servers[index]
	var result link.TestResult
	if stack := stackOn(dock, e.Name); stack.Version == e.stored.Applied && runs(stack, applied, server) {
		var list link.ToolList
		list, err = h.docks.Tools(ctx, dock.ID, link.ToolsRequest{Stack: e.Name, Server: server.Name})
		result.Tools = list.Tools
	} else {
		if err := r.Audit("tested server", fmt.Sprintf("%s of spec %s, on %s", server.Name, e.parsed.Name, dock.Name)); err != nil {
			return nil, err
		}
		result, err = h.docks.Test(ctx, dock.ID, link.TestRequest{Stack: e.parsed.Name, Source: []byte(e.Source), Server: server.Name})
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
func runs(stack link.StackStatus, applied *spec.Spec, server spec.Server) bool {
	same := func(s spec.Server) bool {
		return s.Name == server.Name && reflect.DeepEqual(s.Remote, server.Remote) && reflect.DeepEqual(s.Local, server.Local)
	}
	ready := func(s link.ServerStatus) bool { return s.Name == server.Name && s.State == link.Ready }
	return applied != nil && !stack.SpecWaits && slices.ContainsFunc(applied.Servers, same) && slices.ContainsFunc(stack.Servers, ready)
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

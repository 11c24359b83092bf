package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

// A progress shows a stack's servers starting: a block that is redrawn on a
// terminal, and a line for each change of state elsewhere.
type progress struct {
	shown map[string]api.ServerState
	drawn int
}

func newProgress() *progress { return &progress{shown: map[string]api.ServerState{}} }

func (p *progress) show(stack api.StackStatus) {
	if stderr.colour && p.drawn > 0 {
		stderr.printf("\x1b[%dA\x1b[J", p.drawn)
	}
	width := 0
	servers := serversOf(stack)
	for _, server := range servers {
		width = max(width, len(server.Name))
	}
	for _, server := range servers {
		if stderr.colour || p.shown[server.Name] != server.State {
			label := fmt.Sprintf("%s/%-*s", stack.Name, width, server.Name)
			stderr.printf("%s  %s%s\n", label, stderr.state(string(server.State)), progressNote(server, len(label)+len(server.State)+2))
		}
		p.shown[server.Name] = server.State
	}
	p.drawn = len(servers)
}

// progressNote ends a line that is already used columns wide, without wrapping it.
func progressNote(server api.ServerStatus, used int) string {
	var note string
	switch {
	case server.State == api.ServerReady:
		note = ", " + count(server.Tools, "tool")
	case server.State.UnderWay() && server.Detail != "":
		note = ": " + printable.Line(server.Detail)
	}
	return fit(os.Stderr, note, used)
}

// fit shortens text to what is left of a terminal's line.
func fit(file *os.File, text string, used int) string {
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil || columns == 0 {
		return text
	}
	return printable.Shorten(text, max(columns-used-1, 1))
}

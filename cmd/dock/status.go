package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

func statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [STACK]",
		Short: "Show the dock, its stacks and their faults",
		Long:  "Show the dock, its stacks and their servers, and each fault with its cause and remedy.\nWith a STACK, also the hosts that each container contacted or was refused.\nThe exit status is 1 if no dock is running.",
		Example: `  dock status
  dock status triage --json`,
		Args: arguments(0, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			status, err := client.Status(ctx)
			if err != nil {
				return err
			}
			if len(args) == 1 {
				status.Stacks = slices.DeleteFunc(status.Stacks, func(stack api.StackStatus) bool { return stack.Name != args[0] })
				if len(status.Stacks) == 0 {
					return &api.Error{Message: fmt.Sprintf("there is no stack named %q", args[0]), Remedy: "`dock status` lists them"}
				}
			}
			if asJSON {
				return stdout.json(status)
			}
			if err := printStatus(status); err != nil || len(args) == 0 {
				return err
			}
			printHosts(status.Stacks[0])
			return nil
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func printStatus(status api.Status) error {
	err := stdout.table([][]string{
		{"Home", printable.Line(status.Home)},
		{"Engine", status.Engine},
		{"Fingerprint", status.Fingerprint},
		{"Listening", cmp.Or(status.Listen, "only on its socket; `dock serve --listen ADDR` serves MCP over HTTP")},
		{"Console", describePairing(status.Pairing)},
	})
	for _, check := range status.Unenforced {
		stdout.printf("\n%s %s", stdout.paint(yellow, "!"), fault{check.Name, check.Detail, check.Remedy}.render(stdout))
	}
	if len(status.Stacks) == 0 {
		stdout.printf("\nNo stacks yet. Start one with `dock apply FILE`.\n")
	}
	for _, stack := range status.Stacks {
		if err == nil {
			err = printStack(stack)
		}
	}
	return err
}

func describePairing(pairing api.Pairing) string {
	switch {
	case pairing.Console == "":
		return "none; join one with `dock pair URL CODE`"
	case pairing.Connected:
		return pairing.Console + ", " + stdout.paint(green, "connected")
	}
	return pairing.Console + ", " + stdout.paint(yellow, "not connected") + " " + printable.Line(pairing.Detail)
}

func printStack(stack api.StackStatus) error {
	summary := count(toolCount(stack), "tool")
	if stack.Model != "" {
		summary += ", model " + printable.Line(stack.Model)
	}
	if stack.Console {
		summary += ", from the console"
	}
	if stack.Running {
		summary += ", running a task"
	}
	if stack.SpecWaits {
		summary += ", with a new spec after it"
	}
	if stack.Approvals > 0 {
		summary += ", " + stdout.paint(yellow, count(stack.Approvals, "call")+" waiting for `dock approve`")
	}
	if !stack.NextRun.IsZero() {
		summary += ", next run " + stack.NextRun.Format("Mon 2 Jan 15:04 MST")
	}
	stdout.printf("\n%s  %s  %s\n", stdout.paint(bold, stack.Name), stdout.state(string(stack.State)), summary)
	var rows [][]string
	for _, server := range serversOf(stack) {
		note := count(server.Tools, "tool")
		switch server.From {
		case "", "spec":
		case "workspace":
			note += ", from .mcp.json"
		default:
			note += ", shared by " + server.From
		}
		if server.State.UnderWay() {
			note = printable.Line(server.Detail)
		}
		rows = append(rows, []string{"  " + server.Name, stdout.state(string(server.State)), note, stdout.paint(dim, printable.Line(server.Version))})
	}
	if err := stdout.table(rows); err != nil {
		return err
	}
	for _, fault := range faultsOf(stack) {
		stdout.printf("\n%s %s", stdout.paint(yellow, "!"), fault.render(stdout))
	}
	return nil
}

// serversOf lists the sleeve, under a name that says what it is, and then the spec's servers.
func serversOf(stack api.StackStatus) []api.ServerStatus {
	if stack.Sleeve.Name == "" {
		return stack.Servers
	}
	sleeve := stack.Sleeve
	sleeve.Name = "(sleeve)"
	return append([]api.ServerStatus{sleeve}, stack.Servers...)
}

func toolCount(stack api.StackStatus) (total int) {
	for _, server := range serversOf(stack) {
		total += server.Tools
	}
	return total
}

type fault struct{ where, detail, remedy string }

func faultsOf(stack api.StackStatus) []fault {
	var faults []fault
	if stack.Detail != "" {
		faults = append(faults, fault{stack.Name, stack.Detail, stack.Remedy})
	}
	for _, server := range serversOf(stack) {
		if server.Detail != "" && !server.State.UnderWay() {
			faults = append(faults, fault{stack.Name + "/" + server.Name, server.Detail, server.Remedy})
		}
		for _, warning := range slices.Concat(server.Warnings, server.Advisories.Lines()) {
			faults = append(faults, fault{where: stack.Name + "/" + server.Name, detail: warning})
		}
		for _, change := range server.Changes {
			faults = append(faults, fault{where: stack.Name + "/" + server.Name, detail: strings.Join(change.Lines(), "\n")})
		}
	}
	return faults
}

// render marks the lines that a server wrote, so that none can pass for the dock's.
func (f fault) render(out output) string {
	text := f.where + ": " + strings.ReplaceAll(printable.Text(f.detail), "\n", "\n    | ") + "\n"
	if f.remedy != "" {
		text += "  " + out.paint(dim, "hint:") + " " + printable.Line(f.remedy) + "\n"
	}
	return text
}

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sleevedock/dock/api"
)

func acceptCommand() *cobra.Command {
	var show bool
	command := &cobra.Command{
		Use:   "accept STACK [SERVER [TOOL...]]",
		Short: "Show how tools have changed, and pin them as they are now",
		Long: `Show how a stack's tools differ from their pinned definitions, and pin exactly what was shown.
On a terminal it asks first. TOOL is the server's own name for a tool, with no prefix.`,
		Example: `  dock accept triage --show
  dock accept triage github create_issue`,
		Args: cobra.MinimumNArgs(1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			servers, err := client.Changes(ctx, args[0])
			if err == nil {
				servers, err = chooseChanges(servers, args[1:])
			}
			if err != nil {
				return err
			}
			if len(servers) == 0 {
				stdout.printf("No tool has changed.\n")
				return nil
			}
			printChanges(servers)
			if show {
				return nil
			}
			if err := confirmChanges(ctx); err != nil {
				return err
			}
			for _, server := range servers {
				if err := client.Accept(ctx, args[0], server); err != nil {
					return err
				}
				stdout.printf("Accepted %s of %s.\n", count(len(server.Changes), "tool"), server.Server)
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&show, "show", false, "only show the changes")
	return command
}

// chooseChanges keeps the servers that have changes, narrowed to a server and its tools where names gives them.
func chooseChanges(servers []api.ServerChanges, names []string) ([]api.ServerChanges, error) {
	if len(names) > 0 {
		servers = slices.DeleteFunc(servers, func(server api.ServerChanges) bool { return server.Server != names[0] })
		if len(servers) == 0 {
			return nil, &api.Error{Message: fmt.Sprintf("the stack has no server named %q", names[0]), Remedy: "`dock status` lists them"}
		}
	}
	if len(names) > 1 {
		server, tools := &servers[0], names[1:]
		server.Changes = slices.DeleteFunc(server.Changes, func(change api.ToolChange) bool { return !slices.Contains(tools, change.Tool) })
		for _, tool := range tools {
			if !slices.ContainsFunc(server.Changes, func(change api.ToolChange) bool { return change.Tool == tool }) {
				return nil, &api.Error{
					Message: fmt.Sprintf("server %s has no changed tool named %q", server.Server, tool),
					Remedy:  "give the server's own name for it, with no prefix; `dock status` lists the changes",
				}
			}
		}
	}
	return slices.DeleteFunc(servers, func(server api.ServerChanges) bool { return len(server.Changes) == 0 }), nil
}

func printChanges(servers []api.ServerChanges) {
	for _, server := range servers {
		for _, change := range server.Changes {
			stdout.printf("%s\n", stdout.paint(bold, server.Server+": "+change.Heading()))
			for _, line := range change.Lines()[1:] {
				if strings.HasPrefix(line, "+") {
					line = stdout.paint(green, line)
				} else if strings.HasPrefix(line, "-") {
					line = stdout.paint(red, line)
				}
				stdout.printf("  | %s\n", line)
			}
			stdout.printf("\n")
		}
	}
}

func confirmChanges(ctx context.Context) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	stderr.printf("Accept these definitions? [y/N] ")
	typed, err := interruptibly(ctx, func() ([]byte, error) { return bufio.NewReader(os.Stdin).ReadBytes('\n') })
	if answer := strings.ToLower(strings.TrimSpace(string(typed))); err == nil && answer != "y" && answer != "yes" {
		return &api.Error{Message: "nothing was accepted"}
	}
	return err
}

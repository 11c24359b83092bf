package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"sleevedock/dock/access"
	"sleevedock/dock/api"
	"sleevedock/dock/bridge"
)

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp [STACK|CONNECTION]",
		Short: "Serve a stack as a stdio MCP server",
		Long: `Serve a stack as an MCP server on standard input and output: a STACK of this machine's dock,
with the built-in tools, or one elsewhere by its connection string. With no argument, that
string is read from DOCK_CONNECTION, which keeps its token out of the list of processes.

It outlives a restart of the dock, and never repeats a call that may have run.
'dock connect' puts it into a client's config.`,
		Example: `  dock mcp triage
  DOCK_CONNECTION=$(cat connection.txt) dock mcp`,
		Args: arguments(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			endpoint, err := mcpEndpoint(args)
			if err != nil {
				return err
			}
			return bridge.Serve(command.Context(), endpoint, os.Stdin, os.Stdout, bridge.Usual, newLogger(slog.LevelInfo))
		},
	}
}

var errBareToken = usagef("a token alone does not say where its dock is; use what `dock token STACK --connection` prints")

func mcpEndpoint(args []string) (api.Endpoint, error) {
	if len(args) == 0 {
		connection, err := connectionInEnvironment()
		return connection.MCP(), err
	}
	if api.IsConnection(args[0]) {
		connection, err := api.ParseConnection(args[0])
		return connection.MCP(), err
	}
	if access.HoldsToken(args[0]) {
		return api.Endpoint{}, errBareToken
	}
	home, err := api.Home()
	return api.NewClient(home).MCP(args[0]), err
}

func connectionInEnvironment() (api.Connection, error) {
	text := os.Getenv(api.ConnectionVariable)
	if text == "" {
		return api.Connection{}, usagef("name a stack, or set %s to a connection string", api.ConnectionVariable)
	}
	return api.ParseConnection(text)
}

package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

func logsCommand() *cobra.Command {
	var request api.LogsRequest
	var asJSON bool
	command := &cobra.Command{
		Use:   "logs STACK [SERVER]",
		Short: "Show what servers wrote, with keys masked",
		Long:  "Show what a stack's servers wrote, with keys masked. The dock keeps each server's last\n1,000 lines, in memory.",
		Example: `  dock logs quickstart
  dock logs quickstart memory --follow`,
		Args: arguments(1, 2),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			if len(args) == 2 {
				request.Server = args[1]
			}
			return printEach(ctx, client.Logs(ctx, args[0], request), asJSON, func(line api.LogLine) string {
				return stdout.paint(dim, line.Time.Local().Format(time.TimeOnly)+" "+line.Server) + "  " + printable.Text(line.Text) + "\n"
			})
		}),
	}
	command.Flags().BoolVarP(&request.Follow, "follow", "f", false, "keep printing new lines")
	jsonFlag(command, &asJSON)
	return command
}

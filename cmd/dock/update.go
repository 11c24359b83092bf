package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

func updateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "update STACK",
		Short:   "Refresh a stack's runtimes and packages",
		Long:    "Resolve a stack's runtimes and packages afresh, within the versions that its spec allows, and\nrestart the servers that changed. One that does not start goes back to its old version.",
		Example: "  dock update quickstart",
		Args:    arguments(1, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) (failed error) {
			stderr.printf("Looking for updates to %s, one server at a time.\n", printable.Line(args[0]))
			for update, err := range client.Update(ctx, args[0]) {
				from, to := printable.Line(cmp.Or(update.From, "what it had")), printable.Line(cmp.Or(update.To, "the newest"))
				switch {
				case err != nil:
					return err
				case update.Result == api.Updated:
					stdout.printf("%s: updated from %s to %s\n", update.Server, from, to)
				case update.Result == api.UpToDate:
					stdout.printf("%s: up to date\n", update.Server)
				default:
					stdout.printf("%s", fault{where: update.Server, detail: "kept " + from + "; " + update.Detail}.render(stdout))
					failed = errReported
				}
			}
			return failed
		}),
	}
}

func pruneCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "prune",
		Short:   "Free the packages and images that no stack uses",
		Long:    "Free the packages and images that no stack uses. Workspaces are never touched.",
		Example: "  dock prune",
		Args:    arguments(0, 0),
		RunE: withDock(func(ctx context.Context, client *api.Client, _ []string) error {
			pruned, err := client.Prune(ctx)
			switch {
			case err != nil:
				return err
			case asJSON:
				return stdout.json(pruned)
			case len(pruned.Removed) == 0:
				stdout.printf("nothing to remove\n")
			}
			for _, name := range pruned.Removed {
				stdout.printf("removed %s\n", printable.Line(name))
			}
			return nil
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"sleevedock/dock"
	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check that this machine can run a dock",
		Long:    "Run named checks, each with its remedy, ending in a real container that checks its own\nconfinement. A dock that is running does this itself. The exit status is 1 if any check fails.",
		Example: "  dock doctor",
		Args:    arguments(0, 0),
		RunE: withDock(func(ctx context.Context, client *api.Client, _ []string) error {
			checkup, err := client.Checkup(ctx)
			if errors.Is(err, api.ErrNotRunning) {
				var options dock.Options
				if options, err = dockOptions(slog.LevelError); err == nil {
					checkup = dock.Doctor(ctx, options)
				}
			}
			if err != nil {
				return err
			}
			if asJSON {
				err = stdout.json(checkup)
			} else {
				err = printChecks(checkup.Checks)
			}
			if err == nil && slices.ContainsFunc(checkup.Checks, func(check api.Check) bool { return check.Result == "failed" }) {
				return errReported
			}
			return err
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func printChecks(checks []api.Check) error {
	var rows [][]string
	for _, check := range checks {
		rows = append(rows, []string{stdout.state(check.Result), check.Name, printable.Line(check.Detail)})
		if check.Remedy != "" {
			rows = append(rows, []string{stdout.paint(dim, ""), "", "hint: " + check.Remedy})
		}
	}
	return stdout.table(rows)
}

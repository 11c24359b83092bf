package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

const largestTask = 1 << 20

func askCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ask STACK TASK",
		Short: "Give a stack's sleeve a task, and print its answer",
		Long:  `Give a stack's sleeve a task ("-" reads it from standard input). Its tool calls are shown` + "\non stderr as they end, and its answer goes to stdout.",
		Example: `  dock ask triage "Label yesterday's issues"
  dock ask reviewer - < task.md`,
		Args: arguments(2, 2),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			task, err := argumentOrInput(ctx, args[1], largestTask)
			if err != nil {
				return err
			}
			for update, err := range client.Ask(ctx, args[0], api.AskRequest{Task: string(task)}) {
				switch {
				case err != nil:
					return err
				case update.Answer != nil:
					return stdout.text(*update.Answer)
				case update.Outcome != "":
					stderr.printf("%s %s %s\n", printable.Line(update.Tool), stderr.state(string(update.Outcome)), stderr.paint(dim, brief(update.Duration)))
				}
			}
			return api.ErrInterrupted
		}),
	}
}

func brief(d time.Duration) string {
	if d < 10*time.Millisecond {
		return d.Round(10 * time.Microsecond).String()
	}
	return d.Round(time.Millisecond).String()
}

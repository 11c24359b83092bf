package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
	"sleevedock/observe"
)

func eventsCommand() *cobra.Command {
	var query observe.Query
	var asJSON bool
	command := &cobra.Command{
		Use:   "events [STACK]",
		Short: "Show tool calls: who, which, when and how they ended",
		Long:  "Show tool calls: who made them, how long they took and how they ended.\nEvents never hold arguments or results. With --json, a call's start is an event too.",
		Example: `  dock events --follow
  dock events triage --last 100 --json`,
		Args: arguments(0, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			if len(args) == 1 {
				query.Stack = args[0]
			}
			if query.Last < 0 || query.After < 0 {
				return usagef("--last and --after cannot be negative")
			}
			return printEach(ctx, client.Events(ctx, query), asJSON, describeEvent)
		}),
	}
	command.Flags().BoolVarP(&query.Follow, "follow", "f", false, "keep printing new events")
	command.Flags().IntVarP(&query.Last, "last", "n", 0, "start with only the newest `N` events; a call has two")
	command.Flags().Int64Var(&query.After, "after", 0, "start after the event numbered `SEQ`")
	jsonFlag(command, &asJSON)
	return command
}

func describeEvent(event observe.Event) string {
	var text string
	switch event.Kind {
	case observe.CallStart:
		return ""
	case observe.Gap:
		text = stdout.paint(yellow, "gap") + ": events before this one may be missing"
	case observe.EgressRefused:
		refusal := api.Refusal{Host: event.Host, Reason: event.Reason, Allow: event.Allow}
		text = fmt.Sprintf("%s  %s  %s", event.Stack, event.Server, describeRefusal(refusal))
	case observe.ToolChanged:
		text = fmt.Sprintf("%s  %s  %s; see `dock status`", event.Stack, event.Server, stdout.paint(yellow, "its tools changed"))
	case observe.ApprovalWait, observe.ApprovalEnd:
		text = fmt.Sprintf("%s  %s  %s", event.Stack, printable.Line(toolOf(event)), describeApproval(event))
	default:
		text = fmt.Sprintf("%s  %s  %s  %s  %s", event.Stack, printable.Line(toolOf(event)), stdout.state(string(event.Outcome)),
			brief(time.Duration(event.Duration)), count(event.ResultChars, "character"))
		if event.Cut {
			text += " (cut)"
		}
		text += "  by " + printable.Line(event.Caller)
	}
	return stdout.paint(dim, event.Time.Local().Format(time.DateTime)) + "  " + text + "\n"
}

func toolOf(event observe.Event) string {
	if event.Server == "" {
		return "(no such tool)"
	}
	return event.Server + "/" + cmp.Or(event.Tool, "?")
}

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
	"sleevedock/observe"
)

func approveCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "approve [ID]",
		Short: "List the calls that wait for approval, or let one run",
		Long: `With no ID, list the calls that wait for approval, each with its arguments in full.
With one, let that call run: once, and exactly as it was shown.`,
		Example: `  dock approve
  dock approve 3f9c01b27e`,
		Args: arguments(0, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			if len(args) == 1 {
				return decide(ctx, client, api.Decision{ID: args[0], Allow: true}, asJSON)
			}
			list, err := client.Approvals(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				return printVisibleJSON(list)
			}
			return printApprovals(list.Approvals)
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func denyCommand() *cobra.Command {
	var reason string
	var asJSON bool
	command := &cobra.Command{
		Use:     "deny ID",
		Short:   "Refuse a call that waits for approval",
		Example: `  dock deny 3f9c01b27e --reason "Comment on the old issue instead."`,
		Args:    arguments(1, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			return decide(ctx, client, api.Decision{ID: args[0], Reason: reason}, asJSON)
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", "tell the caller why, in this `TEXT`")
	jsonFlag(command, &asJSON)
	return command
}

func decide(ctx context.Context, client *api.Client, decision api.Decision, asJSON bool) error {
	approval, err := client.Decide(ctx, decision)
	if err != nil {
		return err
	}
	if asJSON {
		return printVisibleJSON(approval)
	}
	verdict := "Denied"
	if decision.Allow {
		verdict = "Approved"
	}
	stdout.printf("%s %s/%s in stack %s.\n", verdict, approval.Server, approval.Tool, approval.Stack)
	return nil
}

func printApprovals(approvals []api.Approval) error {
	if len(approvals) == 0 {
		stderr.printf("No call is waiting for approval.\n")
		return nil
	}
	for _, approval := range approvals {
		var indented bytes.Buffer
		if err := json.Indent(&indented, approval.Arguments, "  ", "  "); err != nil {
			return err
		}
		caller := approval.Caller
		if approval.Run != "" {
			caller += " in run " + approval.Run
		}
		about := fmt.Sprintf("by %s; denied in %v", printable.Line(caller), max(0, time.Until(approval.Deadline)).Round(time.Second))
		stdout.printf("%s  %s  %s/%s  %s\n  %s\n\n", stdout.paint(bold, approval.ID), approval.Stack, approval.Server, approval.Tool,
			stdout.paint(dim, about), visible(indented.String()))
	}
	stderr.printf("%s run `dock approve ID` or `dock deny ID`\n", stderr.paint(dim, "hint:"))
	return nil
}

func printVisibleJSON(value any) error {
	var encoded strings.Builder
	if err := api.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	stdout.printf("%s", visible(encoded.String()))
	return nil
}

// visible escapes every character of JSON that a terminal would act on or
// hide. The value stays the same, so a person sees all that they approve.
func visible(valid string) string {
	var shown strings.Builder
	for _, r := range valid {
		if r == '\n' || unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

// describeApproval words the start or end of a wait, for `dock events`.
func describeApproval(event observe.Event) string {
	if event.Kind == observe.ApprovalWait {
		return stdout.paint(yellow, "waits for approval")
	}
	text := strings.ReplaceAll(event.Reason, "_", " ")
	if event.Caller != "" {
		text += " by " + printable.Line(event.Caller)
	}
	return text + " after " + brief(time.Duration(event.Duration))
}

package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/internal/printable"
)

func pairCommand() *cobra.Command {
	var name string
	var asJSON bool
	command := &cobra.Command{
		Use:   "pair URL CODE",
		Short: "Join this dock to a console",
		Long: `Join the running dock to a console, with the URL and one-time code from its Docks page.
The dock connects outward and opens no port. The console can then apply stacks and
send keys; those that were applied or set on this machine stay as they are.`,
		Example: `  dock pair https://console.example.com 7KQ2-M9XD-04TB`,
		Args:    arguments(2, 4), // a code may be typed with spaces for its dashes
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			request, err := pairRequest(args, name)
			if err != nil {
				return err
			}
			pairing, err := client.Pair(ctx, request)
			if err != nil {
				return err
			}
			if asJSON {
				return printVisibleJSON(pairing)
			}
			stdout.printf("Paired with %s.\nFingerprint: %s\n", pairing.Console, stdout.paint(bold, pairing.Fingerprint))
			if pairing.Detail != "" {
				stderr.printf("%s not connected yet: %s\n", stderr.paint(yellow, "warning:"), printable.Line(pairing.Detail))
			}
			stderr.printf("%s check that the console's Docks page shows the same fingerprint\n", stderr.paint(dim, "hint:"))
			return nil
		}),
	}
	command.Flags().StringVar(&name, "name", "", "what the console calls this dock (default: the machine's `NAME`)")
	jsonFlag(command, &asJSON)
	return command
}

func pairRequest(args []string, name string) (api.PairRequest, error) {
	if _, err := link.ParsePairingCode(args[0]); err == nil && strings.Contains(args[1], "://") {
		return api.PairRequest{}, usagef("the URL comes first, then the code")
	}
	address, err := link.ParseAddress(args[0])
	if err != nil {
		return api.PairRequest{}, usageError{err}
	}
	code, err := link.ParsePairingCode(strings.Join(args[1:], ""))
	if err != nil {
		return api.PairRequest{}, usageError{err}
	}
	return api.PairRequest{URL: address.String(), Code: string(code), Name: name}, nil
}

func unpairCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "unpair",
		Short: "Leave the console, stopping its stacks and deleting its keys",
		Long: `Leave the console. Its stacks stop and its keys are deleted. Workspaces stay, and so do
the stacks and keys that were applied or set on this machine.`,
		Example: `  dock unpair`,
		Args:    arguments(0, 0),
		RunE: withDock(func(ctx context.Context, client *api.Client, _ []string) error {
			left, err := client.Unpair(ctx)
			if err != nil {
				return err
			}
			stdout.printf("Unpaired. The console's stacks are stopped and its keys deleted; workspaces are kept.\n")
			if !left.ConsoleTold {
				stderr.printf("The console could not be reached, so it still lists this dock: revoke it there.\n")
			}
			return nil
		}),
	}
}

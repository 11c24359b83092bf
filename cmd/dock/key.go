package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sleevedock/dock/api"
	"sleevedock/sealing"
)

func keyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "key",
		Short:   "Seal, list and remove keys",
		Example: "  dock key set github-token --for https://api.githubcopilot.com < token.txt",
		RunE:    func(*cobra.Command, []string) error { return usagef("usage: dock key set | list | remove") },
	}
	command.AddCommand(keySetCommand(), keyListCommand(), keyRemoveCommand())
	return command
}

func keySetCommand() *cobra.Command {
	var destinations []string
	var remote consoleKey
	command := &cobra.Command{
		Use:   "set NAME",
		Short: "Seal a key, read from standard input",
		Long: `Seal standard input, less one final newline, as the key NAME. A spec uses it as
{ secretRef: NAME }, and the servers that do are started or restarted.

With --for, the key goes only to those destinations, whatever a spec says: an origin
(https://host[:port]) or a package (npm:NAME). A package that gets such a key
can reach only the key's origins.

With --console, the key is sealed on this machine to that console's docks, and the console
gets only the ciphertext. It takes --for, and an API key in DOCK_CONSOLE_KEY. The docks'
fingerprints are shown and remembered at first use. After that, a new or changed dock
is refused until you name it with --fingerprint.`,
		Example: `  dock key set anthropic-key --for https://api.anthropic.com
  dock key set notion-token --for npm:@notionhq/notion-mcp-server --for https://api.notion.com < token.txt
  dock key set github-token --console https://console.example.com --for https://api.githubcopilot.com`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("give only the key's name: its value is read from standard input, to keep it out of your shell's history")
			}
			return sealing.CheckName(args[0])
		},
		RunE: func(command *cobra.Command, args []string) error {
			key := sealing.Key{Name: args[0]}
			for _, text := range destinations {
				destination, err := sealing.ParseDestination(text)
				if err != nil {
					return usagef("--for: %w", err)
				}
				key.Destinations = append(key.Destinations, destination)
			}
			if command.Flags().Changed("console") {
				return remote.set(command.Context(), key)
			}
			if len(remote.docks)+len(remote.fingerprints) > 0 {
				return usagef("--dock and --fingerprint go with --console")
			}
			return withDock(func(ctx context.Context, client *api.Client, _ []string) error {
				return setLocalKey(ctx, client, key)
			})(command, args)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&destinations, "for", nil, "a `DESTINATION` that the key may go to; repeat it for more")
	flags.StringVar(&remote.url, "console", "", "seal to the docks of the console at this `URL`")
	flags.StringArrayVar(&remote.docks, "dock", nil, "the `NAME` of a dock to seal to; repeat it for more (default: all)")
	flags.StringArrayVar(&remote.fingerprints, "fingerprint", nil, "trust the dock that has this `FINGERPRINT`; repeat it for more")
	return command
}

func setLocalKey(ctx context.Context, client *api.Client, key sealing.Key) (err error) {
	if key.Value, err = readSecret(ctx, key.Name); err != nil {
		return err
	}
	stored, err := client.SetKey(ctx, key)
	if err != nil {
		return err
	}
	stdout.printf("sealed %s, for %s%s\n", stored.Name, destinationsOf(stored), usersOf(stored, "; used by "))
	return nil
}

func readSecret(ctx context.Context, name string) (sealing.Secret, error) {
	value, err := readKeyValue(ctx, name)
	if err != nil {
		return sealing.Secret{}, err
	}
	return sealing.NewSecret(value)
}

func readKeyValue(ctx context.Context, name string) (string, error) {
	stdin := int(os.Stdin.Fd())
	if echoing, err := term.GetState(stdin); err == nil {
		stderr.printf("Value of %s (not shown): ", name)
		defer stderr.printf("\n")
		defer term.Restore(stdin, echoing) //nolint:errcheck // nothing more can be done for the terminal
		value, err := interruptibly(ctx, func() ([]byte, error) { return term.ReadPassword(stdin) })
		return string(value), err
	}
	value, err := readInput(ctx, sealing.MaxSecretBytes+int64(len("\r\n")))
	text, ended := strings.CutSuffix(string(value), "\n")
	if ended {
		text = strings.TrimSuffix(text, "\r")
	}
	return text, err
}

func keyListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the keys, never their values",
		Example: "  dock key list",
		Args:    arguments(0, 0),
		RunE: withDock(func(ctx context.Context, client *api.Client, _ []string) error {
			list, err := client.Keys(ctx)
			switch {
			case err != nil:
				return err
			case asJSON:
				return stdout.json(list)
			case len(list.Keys) == 0:
				stderr.printf("No keys yet. Seal one with `dock key set NAME`.\n")
				return nil
			}
			rows := [][]string{{"NAME", "SET", "FOR", "USED BY"}}
			for _, key := range list.Keys {
				rows = append(rows, []string{key.Name, key.SetAt.Local().Format(time.DateTime), destinationsOf(key), usersOf(key, "")})
			}
			return stdout.table(rows)
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func keyRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Delete a key, and stop the servers that need it",
		Example: "  dock key remove github-token",
		Args:    arguments(1, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			removed, err := client.RemoveKey(ctx, args[0])
			if err == nil {
				stdout.printf("removed %s%s\n", removed.Name, usersOf(removed, "; it is still named in the spec of "))
			}
			return err
		}),
	}
}

func destinationsOf(key api.Key) string {
	if len(key.Destinations) == 0 {
		return "any destination"
	}
	return strings.Trim(fmt.Sprint(key.Destinations), "[]")
}

func usersOf(key api.Key, lead string) string {
	if len(key.UsedBy) == 0 {
		return ""
	}
	return lead + strings.Join(key.UsedBy, ", ")
}

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/dock/spec/importer"
	"sleevedock/internal/printable"
	"sleevedock/sealing"
)

type importFlags struct {
	servers, origins []string
	seal, replace    bool
}

func importCommand() *cobra.Command {
	var flags importFlags
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Print another tool's MCP config as a spec",
		Long: `Print the servers of a config as a spec. It reads the files of Claude Desktop, Claude Code
(~/.claude.json and .mcp.json), Cursor, VS Code, Codex and Crucible.

Keys are never printed. Each becomes a secretRef, and standard error gives the command
that stores it, with whatever could not be carried over. --seal stores those that are in
the file or in this shell's variables, and is the only part that needs a running dock.`,
		Example: `  dock import ~/.claude.json --seal > tools.yaml && dock apply tools.yaml
  dock import .mcp.json --server stripe --for stripe=https://api.stripe.com --seal`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error { return flags.run(command, args[0]) },
	}
	command.Flags().BoolVar(&flags.seal, "seal", false, "seal the keys' values to the running dock")
	command.Flags().BoolVar(&flags.replace, "replace", false, "with --seal, replace stored keys of the same names")
	command.Flags().StringSliceVar(&flags.servers, "server", nil, "take only the servers of these `NAMES`")
	command.Flags().StringArrayVar(&flags.origins, "for", nil, "let a server's keys also go to an origin, as `SERVER=ORIGIN`; repeat it for more")
	return command
}

func (f importFlags) run(command *cobra.Command, path string) error {
	if f.replace && !f.seal {
		return usagef("--replace goes with --seal")
	}
	options := importer.Options{Only: f.servers}
	if f.seal {
		options.Getenv = os.Getenv
	}
	result, err := importer.Import(path, options)
	if err != nil {
		return err
	}
	printImportNotes(result)
	if result.Spec == "" {
		return fmt.Errorf("no server of %s could be carried over", path)
	}
	if err := addOrigins(result.Keys, f.origins); err != nil {
		return err
	}
	if err := stdout.text(result.Spec); err != nil {
		return err
	}
	stderr.printf("Imported %s: %s.\n", count(len(result.Servers), "server"), strings.Join(result.Servers, ", "))
	unsealed := result.Keys
	if f.seal && len(unsealed) > 0 {
		err = withDock(func(ctx context.Context, client *api.Client, _ []string) (err error) {
			unsealed, err = sealImported(ctx, client, result.Keys, f.replace)
			return err
		})(command, nil)
	}
	printKeyCommands(unsealed)
	printOfflineServers(result.Keys)
	return err
}

func printImportNotes(result *importer.Result) {
	for _, note := range result.Notes {
		label := stderr.paint(yellow, "warning:")
		if note.Skipped {
			label = stderr.paint(red, "skipped:")
		}
		stderr.printf("%s %s: %s\n", label, note.Server, printable.Line(note.Text))
	}
	if len(result.NoRoom) > 0 {
		stderr.printf("%s a stack takes 10 servers, each with its own prefix; import the rest as another, with --server %s\n", stderr.paint(red, "skipped:"), strings.Join(result.NoRoom, ","))
	}
}

func addOrigins(keys []importer.Key, flags []string) error {
	for _, flag := range flags {
		server, text, _ := strings.Cut(flag, "=")
		if !slices.ContainsFunc(keys, func(key importer.Key) bool { return key.Server == server }) {
			return usagef("--for takes SERVER=ORIGIN, for an imported server that has a key")
		}
		origin, err := sealing.ParseDestination(text)
		if err != nil {
			return usagef("--for: %w", err)
		}
		for i, key := range keys {
			if key.Server == server && !slices.Contains(key.Destinations, origin) {
				keys[i].Destinations = append(slices.Clip(key.Destinations), origin)
			}
		}
	}
	return nil
}

// sealImported returns the keys that are still to be set. A dock never shows a key, so a stored one
// cannot be compared, and is kept unless replace is set.
func sealImported(ctx context.Context, client *api.Client, keys []importer.Key, replace bool) (unsealed []importer.Key, err error) {
	stored, err := client.Keys(ctx)
	if err != nil {
		return keys, err
	}
	for i, key := range keys {
		held := slices.IndexFunc(stored.Keys, func(other api.Key) bool { return other.Name == key.Name })
		switch {
		case held >= 0 && (!replace || key.Missing != nil):
			stderr.printf("kept %s: the dock already has a key of that name, for %s, and the spec will use it; --replace seals one from %s in its place\n",
				key.Name, destinationsOf(stored.Keys[held]), printable.Line(key.Source))
		case key.Missing != nil:
			stderr.printf("not sealed %s: %v\n", key.Name, key.Missing)
			unsealed = append(unsealed, key)
		default:
			sealed, err := client.SetKey(ctx, key.Key)
			if err != nil {
				return append(unsealed, keys[i:]...), err
			}
			stderr.printf("sealed %s from %s, for %s\n", key.Name, printable.Line(key.Source), destinationsOf(sealed))
		}
	}
	return unsealed, nil
}

func printKeyCommands(keys []importer.Key) {
	if len(keys) > 0 {
		stderr.printf("\nStore %s. Each command asks for the value:\n", count(len(keys), "key"))
	}
	for _, key := range keys {
		line := "dock key set " + key.Name
		for _, destination := range key.Destinations {
			if strings.ContainsAny(string(destination), "[~") { // of a destination's characters, the ones that a shell reads
				destination = "'" + destination + "'"
			}
			line += " --for " + string(destination)
		}
		stderr.printf("  %s\n  %s\n", stderr.paint(dim, "# from "+printable.Line(key.Source)), line)
	}
}

// printOfflineServers names those whose keys have no origin, as a key's origins cap its server's egress.
func printOfflineServers(keys []importer.Key) {
	var servers []string
	for _, key := range keys {
		if !slices.ContainsFunc(key.Destinations, func(d sealing.Destination) bool { _, isOrigin := d.HostPort(); return isOrigin }) {
			servers = append(servers, key.Server)
		}
	}
	for _, server := range slices.Compact(servers) {
		stderr.printf("%s %s: it will have no network, as a server reaches only its keys' origins and the file names none; "+
			"import with --for %[2]s=https://HOST, and --replace if its keys are sealed\n", stderr.paint(yellow, "warning:"), server)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/dock/connect"
	"sleevedock/internal/printable"
)

// defaultEntryName is the longest name under which every listed tool fits Claude Code's limit.
const defaultEntryName = "dock"

var (
	entryName     = regexp.MustCompile(`^[\w-]{1,40}$`)
	connectedName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,62}$`)
)

type connectFlags struct {
	name, file     string
	print, replace bool
}

func connectCommand() *cobra.Command {
	var flags connectFlags
	clients := strings.Join(connect.Names(), ", ")
	command := &cobra.Command{
		Use:   "connect CLIENT STACK",
		Short: "Add a stack to an MCP client's config",
		Long: `Add an entry that runs "dock mcp STACK" to a client's config, and leave the rest of
the file as it is. CLIENT is one of ` + clients + `.

For a stack on another machine, give its connection string as STACK, or "-" to read it
from standard input. It holds a token, so it is never written to a project's file, and
the file that it is written to becomes private.`,
		Example: `  dock connect cursor triage
  dock connect claude-code triage --print > dock.json && claude --strict-mcp-config --mcp-config dock.json
  dock connect vscode - < connection.txt`,
		Args:      arguments(2, 2),
		ValidArgs: connect.Names(),
		RunE: func(command *cobra.Command, args []string) error {
			client, known := connect.Find(args[0])
			switch {
			case !known:
				return usagef("CLIENT is one of %s", clients)
			case !entryName.MatchString(flags.name):
				return usagef("--name takes up to 40 letters, digits, _ and -")
			case flags.print && (flags.file != "" || flags.replace):
				return usagef("--print writes no file, so it takes neither --file nor --replace")
			}
			entry, err := dockEntry(command.Context(), flags.name, args[1])
			if err != nil {
				return err
			}
			if client.Name == "claude-code" && len(flags.name) > len(defaultEntryName) {
				stderr.printf("Under a name longer than %q, a tool's name may pass the 64 characters that Claude Code takes.\n", defaultEntryName)
			}
			if !flags.print {
				return flags.add(command.Context(), client, entry)
			}
			config, err := client.Config(entry)
			if err != nil {
				return err
			}
			return stdout.text(string(config))
		},
	}
	command.Flags().StringVar(&flags.name, "name", defaultEntryName, "the entry's `NAME`")
	command.Flags().StringVar(&flags.file, "file", "", "the config `FILE` to change (default: the client's own, for all projects)")
	command.Flags().BoolVar(&flags.print, "print", false, "print a config with only this entry, and change nothing")
	command.Flags().BoolVar(&flags.replace, "replace", false, "replace a different entry of that name")
	return command
}

// dockEntry names this program by its path, as a client started from the desktop has its own PATH.
func dockEntry(ctx context.Context, name, target string) (connect.Entry, error) {
	program, err := os.Executable()
	if err != nil {
		return connect.Entry{}, err
	}
	text, err := argumentOrInput(ctx, target, 1<<20)
	if err != nil {
		return connect.Entry{}, err
	}
	entry := connect.Entry{Name: name, Command: program, Args: []string{"mcp"}, Env: map[string]string{}}
	switch target = strings.TrimSpace(string(text)); {
	case api.IsConnection(target):
		connection, err := api.ParseConnection(target)
		if err != nil {
			return connect.Entry{}, usageError{err}
		}
		entry.Env[api.ConnectionVariable], entry.Secret = connection.Reveal(), true
	case connectedName.MatchString(target):
		entry.Args = append(entry.Args, target)
		if os.Getenv("DOCK_HOME") != "" {
			entry.Env["DOCK_HOME"], err = api.OwnHome()
		}
	default:
		err = usagef("STACK is a stack's name, or a connection string from `dock token STACK --connection`")
	}
	return entry, err
}

func (f connectFlags) add(ctx context.Context, client connect.Client, entry connect.Entry) (err error) {
	path := f.file
	if path == "" {
		if path, err = client.UserFile(); err != nil {
			return err
		}
	}
	if entry.Secret {
		shared, err := connect.MayBeCommitted(ctx, path)
		if err != nil {
			return err
		}
		if shared {
			return &api.Error{
				Message: fmt.Sprintf("%s may be committed, and the connection string holds a token", path),
				Remedy:  "use a config outside any repository, such as the client's own, or have git ignore this one",
			}
		}
	}
	changed, err := client.Add(path, entry, f.replace)
	switch {
	case errors.Is(err, connect.ErrTaken):
		return &api.Error{Message: err.Error(), Remedy: fmt.Sprintf("replace %q with --replace, or add this one beside it with --name", entry.Name)}
	case err != nil:
		return err
	case changed:
		stdout.printf("added %s to %s\n", entry.Name, printable.Line(path))
		stderr.printf("%s to use it.\n", client.AfterAdded)
	default:
		stdout.printf("%s is already in %s\n", entry.Name, printable.Line(path))
	}
	return nil
}

// Command dock runs AI agents and their MCP servers in locked-down containers,
// and is the client of a dock that is running.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run()) }

func run() int {
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	// The first signal asks; with the handler gone, the second kills.
	context.AfterFunc(ctx, stop)

	began := false
	root := rootCommand()
	root.PersistentPreRun = func(*cobra.Command, []string) { began = true }
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, misused := errors.AsType[usageError](err); misused || !began {
		report(err, fmt.Sprintf("see `%s --help`", command.CommandPath()))
		return exitUsage
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if !errors.Is(err, errReported) {
		remedy := ""
		if failure, ok := errors.AsType[*api.Error](err); ok {
			remedy = failure.Remedy
		}
		report(err, remedy)
	}
	return exitFailed
}

func report(err error, remedy string) {
	stderr.printf("%s %s\n", stderr.paint(red, "dock:"), printable.Text(err.Error()))
	if remedy != "" {
		stderr.printf("%s %s\n", stderr.paint(dim, "hint:"), printable.Text(remedy))
	}
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "dock",
		Short: "Run AI agents and their MCP servers safely",
		Long: `Dock runs AI agents (sleeves) and their MCP servers in locked-down containers,
and keeps their keys sealed. Its state is in DOCK_HOME.`,
		Example: `  dock up examples/quickstart.yaml
  dock status`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run a dock:", upCommand(), serveCommand(), consoleCommand(), serviceCommand(), backupCommand(), restoreCommand(), doctorCommand())
	group("Join a console:", pairCommand(), unpairCommand())
	group("Manage stacks:", checkCommand(), applyCommand(), importCommand(), removeCommand(), keyCommand(), loginCommand(), logoutCommand(), updateCommand(), acceptCommand(), pruneCommand())
	group("Use a stack:", connectCommand(), toolsCommand(), callCommand(), askCommand(), runsCommand(), approveCommand(), denyCommand(), cpCommand())
	group("Let other programs in:", mcpCommand(), tokenCommand())
	group("Inspect:", statusCommand(), testCommand(), eventsCommand(), logsCommand())
	return root
}

// arguments checks their number without repeating them, as one may be a key.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usagef("usage: %s", command.UseLine())
		}
		return nil
	}
}

// withDock adapts a command that talks to the running dock.
func withDock(run func(ctx context.Context, client *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		home, err := api.Home()
		if err != nil {
			return err
		}
		return run(command.Context(), api.NewClient(home), args)
	}
}

func jsonFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

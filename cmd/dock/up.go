package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
)

func upCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "up [FILE...]",
		Short: "Run a dock in the foreground, and apply these specs",
		Long: `Run a dock in the foreground, apply these specs, and show what to try next.
Stacks and workspaces stay in DOCK_HOME, so the next start carries on from here.`,
		Example: "  dock up examples/quickstart.yaml",
		RunE:    withDock(up),
	}
}

func up(ctx context.Context, client *api.Client, files []string) error {
	specs, err := readSpecs(files)
	if err != nil {
		return err
	}
	// While specs are applied, their progress says what the log would.
	var level slog.LevelVar
	level.Set(slog.LevelError)
	node, err := openDock(ctx, &level)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- node.Serve(ctx) }()

	err = applyAndWelcome(ctx, client, specs)
	level.Set(slog.LevelInfo)
	if ctx.Err() != nil {
		return <-served
	}
	if err != nil {
		stop()
	}
	return errors.Join(err, <-served)
}

func applyAndWelcome(ctx context.Context, client *api.Client, specs []specFile) error {
	for _, file := range specs {
		if err := apply(ctx, client, file); err != nil {
			return err
		}
		list, err := client.Tools(ctx, file.stack)
		if err != nil {
			return err
		}
		stdout.printf("\n%s\n", stdout.paint(bold, "Tools of "+file.stack))
		if err := printTools(list); err != nil {
			return err
		}
	}
	next := []string{"apply FILE", "status"}
	if len(specs) > 0 {
		stack := specs[0].stack
		next = []string{"status", "call " + stack + ` shell '{"command": "id; ls -la"}'`, "tools " + stack + " --json", "events --follow"}
	}
	stderr.printf("\nThe dock is running; Ctrl-C stops it. In another terminal, try:\n\n")
	for _, command := range next {
		stderr.printf("  %s %s\n", invocation(), command)
	}
	stderr.printf("\n")
	return nil
}

// invocation is how to reach this dock from another shell.
func invocation() string {
	if os.Getenv("DOCK_HOME") == "" {
		return shellWord(os.Args[0])
	}
	home, _ := api.Home()
	return "DOCK_HOME=" + shellWord(home) + " " + shellWord(os.Args[0])
}

func shellWord(word string) string {
	if !strings.ContainsAny(word, " \t\n\"'`$\\&|;<>()*?[]{}#~!") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

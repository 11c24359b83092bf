package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"sleevedock/console"
	"sleevedock/dock"
	"sleevedock/dock/api"
)

func upCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "up [FILE...]",
		Short: "Run a dock and its console in the foreground, and apply these specs",
		Long: `Run a dock and a console, paired, in the foreground; apply these specs; and show what to try
next. Everything stays in DOCK_HOME, so the next start carries on from here.`,
		Example: "  dock up examples/quickstart.yaml",
		RunE:    func(command *cobra.Command, files []string) error { return up(command.Context(), files) },
	}
}

func up(ctx context.Context, files []string) error {
	specs, err := readLocalSpecs(files)
	if err != nil {
		return err
	}
	home, err := api.OwnHome()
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
	// The console outlives the dock, to take its last events.
	consoleCtx, stopConsole := context.WithCancel(context.WithoutCancel(ctx))
	var serving errgroup.Group
	serving.Go(func() error {
		defer stopConsole()
		defer stop()
		return node.Serve(ctx)
	})

	consoleNote := "This dock is paired with the console at " + node.OtherConsole()
	if node.OtherConsole() == "" {
		if consoleNote, err = startConsole(consoleCtx, &serving, node, console.Config{Dir: consoleDir(home), Log: newLogger(&level)}); err != nil {
			consoleNote = "There is no console: " + err.Error()
		}
	}
	err = applyAndWelcome(ctx, api.NewClient(home), specs, consoleNote)
	level.Set(slog.LevelInfo)
	if ctx.Err() != nil {
		return serving.Wait()
	}
	if err != nil {
		stop()
	}
	return errors.Join(err, serving.Wait())
}

// startConsole serves a console on loopback, pairs the dock with it, and says how to sign in.
func startConsole(ctx context.Context, serving *errgroup.Group, node *dock.Dock, config console.Config) (string, error) {
	config.Listen = console.DefaultListen
	site, err := console.Open(config)
	if errors.Is(err, syscall.EADDRINUSE) {
		config.Listen = "127.0.0.1:0"
		site, err = console.Open(config)
	}
	if err != nil {
		return "", err
	}
	node.Dialer.Protect(site.Addr())
	serving.Go(func() error { return site.Serve(ctx) })
	address, code, err := site.PairingCode(ctx)
	if err == nil {
		err = node.Adopt(ctx, address, code)
	}
	if err != nil {
		return "", err
	}
	link, err := site.SignInLink(ctx)
	return "Sign in to the console with this link, which works once:\n\n  " + link, err
}

func applyAndWelcome(ctx context.Context, client *api.Client, specs []specFile, consoleNote string) error {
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
	stderr.printf("\n%s\n", consoleNote)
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

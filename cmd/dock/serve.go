package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"

	"sleevedock/dock"
	"sleevedock/dock/api"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the dock, with the stacks it has stored",
		Long: `Run the dock in the foreground, with the stacks it has stored.
The first Ctrl-C or SIGTERM lets calls in flight finish; the second stops at once.`,
		Example: "  DOCK_HOME=/var/lib/dock dock serve",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			node, err := openDock(command.Context(), slog.LevelInfo)
			if err != nil {
				return err
			}
			return node.Serve(command.Context())
		},
	}
}

func openDock(ctx context.Context, level slog.Leveler) (*dock.Dock, error) {
	options, err := dockOptions(level)
	if err != nil {
		return nil, err
	}
	// A dock outlives whatever reads its log. Ignoring the signal would pass that on to runc.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return dock.Open(ctx, options)
}

func dockOptions(level slog.Leveler) (dock.Options, error) {
	home, err := api.Home()
	if err != nil {
		return dock.Options{}, err
	}
	guest, err := findGuest()
	return dock.Options{Home: home, Engine: os.Getenv("DOCK_ENGINE"), Guest: guest, Log: newLogger(level)}, err
}

func findGuest() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	guest := filepath.Join(filepath.Dir(self), "dock-guest")
	if _, err := os.Stat(guest); err != nil {
		return "", &api.Error{Message: fmt.Sprintf("dock-guest must be beside dock: %v", err), Remedy: "`make build` puts both in bin/"}
	}
	return guest, nil
}

func newLogger(level slog.Leveler) *slog.Logger {
	if stderr.terminal {
		return slog.New(tint.NewHandler(stderr, &tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: !stderr.colour}))
	}
	return slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: level}))
}

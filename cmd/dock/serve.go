package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"

	"sleevedock/dock"
	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/service"
)

func serveCommand() *cobra.Command {
	var listener config.Listener
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the dock, with the stacks it has stored",
		Long: `Run the dock in the foreground, with the stacks it has stored.
The first Ctrl-C or SIGTERM lets calls in flight finish; the second stops at once.

With --listen, whoever has a token reaches a stack at ADDR/mcp/STACK. Beyond loopback
that is over TLS: with your certificate, or else a self-signed one that clients pin.`,
		Example: `  DOCK_HOME=/var/lib/dock dock serve
  dock serve --listen :7444 --url https://dock.internal:7444`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			node, err := openListeningDock(command.Context(), slog.LevelInfo, listener)
			if err != nil {
				return err
			}
			return serve(command.Context(), node)
		},
	}
	flags := command.Flags()
	flags.StringVar(&listener.Listen, "listen", "", "serve the stacks over HTTP at this `HOST:PORT`")
	flags.StringVar(&listener.URL, "url", "", "the `URL` that clients use (default: made from --listen)")
	flags.StringVar(&listener.CertFile, "tls-cert", "", "the TLS certificate's PEM `FILE`, read again when it changes")
	flags.StringVar(&listener.KeyFile, "tls-key", "", "its key's PEM `FILE`")
	return command
}

func serve(ctx context.Context, node *dock.Dock) error {
	ctx, stop := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	defer stop()
	reporting.Go(func() { service.Ready(ctx, checkDock) })
	return node.Serve(ctx)
}

// checkDock goes through the socket, the lock of every stack and the state. It leaves out
// engines and servers, whose faults a restart of the dock would not mend.
func checkDock(ctx context.Context) error {
	home, err := api.OwnHome()
	if err != nil {
		return err
	}
	client := api.NewClient(home)
	if _, err := client.Status(ctx); err != nil {
		return err
	}
	_, err = client.Runs(ctx, api.RunsQuery{Last: 1})
	return err
}

func openDock(ctx context.Context, level slog.Leveler) (*dock.Dock, error) {
	return openListeningDock(ctx, level, config.Listener{})
}

func openListeningDock(ctx context.Context, level slog.Leveler, listener config.Listener) (*dock.Dock, error) {
	options, err := dockOptions(level)
	if err != nil {
		return nil, err
	}
	options.Listener = listener
	// A dock outlives whatever reads its log. Ignoring the signal would pass that on to runc.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return dock.Open(ctx, options)
}

func dockOptions(level slog.Leveler) (dock.Options, error) {
	home, err := api.OwnHome()
	if err != nil {
		return dock.Options{}, err
	}
	guest, err := findGuest()
	return dock.Options{Home: home, Engine: os.Getenv("DOCK_ENGINE"), Guest: guest, Log: newLogger(level)}, err
}

func guestPath() (string, error) {
	self, err := os.Executable()
	return filepath.Join(filepath.Dir(self), "dock-guest"), err
}

func findGuest() (string, error) {
	guest, err := guestPath()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(guest); err != nil {
		return "", &api.Error{Message: fmt.Sprintf("dock-guest must be beside dock: %v", err), Remedy: "`make build` puts both in bin/"}
	}
	return guest, nil
}

func newLogger(level slog.Leveler) *slog.Logger {
	if stderr.terminal {
		return slog.New(tint.NewTextHandler(stderr, &tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: !stderr.colour}))
	}
	return slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: level}))
}

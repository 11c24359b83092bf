package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"sleevedock/console"
	"sleevedock/dock/api"
	"sleevedock/dock/service"
)

func consoleCommand() *cobra.Command {
	var config console.Config
	command := &cobra.Command{
		Use:   "console",
		Short: "Run a console, the web app that manages docks",
		Long: `Run a console in the foreground, with its state in DOCK_HOME/console.
Until it has an owner, it prints a one-time link for making that account.
It listens beyond loopback only with TLS or behind a proxy.`,
		Example: `  dock console
  dock console --listen :7700 --self-signed --url https://team-box:7700
  dock console --behind-proxy --url https://console.example.com`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			home, err := api.OwnHome()
			if err != nil {
				return err
			}
			config.Dir, config.Log = consoleDir(home), newLogger(slog.LevelInfo)
			return runConsole(command.Context(), config)
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Listen, "listen", console.DefaultListen, "listen on this `address`")
	flags.StringVar(&config.URL, "url", "", "the `URL` that people and docks use (default: made from --listen)")
	flags.StringVar(&config.CertFile, "tls-cert", "", "serve TLS with the certificate chain in this PEM `file`")
	flags.StringVar(&config.KeyFile, "tls-key", "", "the PEM `file` with that certificate's key")
	flags.BoolVar(&config.SelfSigned, "self-signed", false, "serve TLS with the console's own certificate, which docks pin")
	flags.BoolVar(&config.BehindProxy, "behind-proxy", false, "a proxy serves TLS at --url and sets X-Forwarded-For")
	command.AddCommand(consoleResetCommand())
	return command
}

func consoleDir(home string) string { return filepath.Join(home, "console") }

func runConsole(ctx context.Context, config console.Config) error {
	// A console outlives whatever reads its log.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	site, err := console.Open(config)
	if err != nil {
		return err
	}
	config.Log.Info("the console is listening", "url", site.URL(), "address", site.Addr().String())
	ctx, stop := context.WithCancel(ctx)
	var work sync.WaitGroup
	defer work.Wait()
	defer stop()
	if err := printFirstOwnerLink(ctx, site); err != nil {
		stop()
		return errors.Join(err, site.Serve(ctx))
	}
	work.Go(func() { service.Ready(ctx, site.Healthy) })
	return site.Serve(ctx)
}

// printFirstOwnerLink prints nothing once there is an owner, as a service's output goes to its log.
func printFirstOwnerLink(ctx context.Context, site *console.Console) error {
	members, err := site.Store.Members(ctx)
	if err != nil || len(members) > 0 {
		return err
	}
	link, err := site.SignInLink(ctx)
	if err == nil {
		stdout.printf("Make the owner's account with this link, which works once:\n  %s\n", link)
	}
	return err
}

func consoleResetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reset EMAIL",
		Short: "Print a link with which a member chooses a new password",
		Long: `Print a one-time link with which a member chooses a new password.
Their old password and their sessions end at once. Run it on the console's machine.`,
		Example: "  dock console reset owner@example.com",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			home, err := api.OwnHome()
			if err != nil {
				return err
			}
			link, err := console.ResetLink(command.Context(), consoleDir(home), args[0])
			if err != nil {
				return err
			}
			return stdout.text(link)
		},
	}
}

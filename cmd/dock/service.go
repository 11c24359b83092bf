package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock/service"
)

func serviceCommand() *cobra.Command {
	var options service.Options
	command := &cobra.Command{
		Use:     "service",
		Short:   "Run the dock or the console under systemd",
		Example: "  sudo dock service install",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("give install or uninstall") },
	}
	command.PersistentFlags().BoolVar(&options.User, "user", false, "a service of your own, in your own home; needs no root")
	command.PersistentFlags().BoolVar(&options.Console, "console", false, "the console, not the dock")
	command.AddCommand(installCommand(&options), uninstallCommand(&options))
	return command
}

func installCommand(options *service.Options) *cobra.Command {
	var printOnly, noStart bool
	command := &cobra.Command{
		Use:   "install [-- FLAG...]",
		Short: "Install, or upgrade, and start the service",
		Long: `Copy this program to a fixed place, and run it under systemd, now and at boot.
The machine's service gets a user of its own. Run it again from a new release to upgrade.
Flags after -- go to ` + "`dock serve` or `dock console`.",
		Example: `  sudo dock service install
  dock service install --user
  sudo dock service install --console -- --listen :7700 --self-signed --url https://team-box:7700`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return usagef("usage: %s", command.UseLine())
			}
			options.Args = args
			if err := checkServiceArgs(command.Root(), *options); err != nil {
				return err
			}
			s, err := service.New(*options)
			if err != nil {
				return err
			}
			if printOnly {
				return stdout.text(s.Unit())
			}
			return install(command.Context(), s, !noStart)
		},
	}
	command.Flags().BoolVar(&printOnly, "print", false, "print the unit, and change nothing")
	command.Flags().BoolVar(&noStart, "no-start", false, "do not start it yet, so that you can restore a backup or write config.yaml")
	return command
}

// checkServiceArgs refuses flags that would make the service fail at every start.
func checkServiceArgs(root *cobra.Command, options service.Options) error {
	name := "serve"
	if options.Console {
		name = "console"
	}
	served, _, err := root.Find([]string{name})
	if err == nil {
		err = served.ParseFlags(options.Args)
	}
	if err == nil {
		err = served.ValidateArgs(served.Flags().Args())
	}
	if err != nil {
		return usagef("after --, for `dock %s`: %w", name, err)
	}
	return nil
}

func install(ctx context.Context, s *service.Service, start bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	programs := []string{self}
	if !s.Console {
		guest, err := findGuest()
		if err != nil {
			return err
		}
		programs = append(programs, guest)
	}
	if err := s.Install(ctx, programs...); err != nil {
		return err
	}
	stderr.printf("Installed %s, with its state in %s.\n", s.UnitFile, s.Home)
	for _, note := range s.Notes {
		stderr.printf("%s %s\n", stderr.paint(yellow, "!"), note)
	}
	if !start {
		stderr.printf("Start it with: %s\n", strings.Join(s.Command("systemctl", "start", s.Name), " "))
		return nil
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	log := strings.Join(s.Command("journalctl", "-u", s.Name), " ")
	switch {
	case s.Console:
		stderr.printf("The console is running. Its address, and the first owner's link, are in its log: %s\n", log)
	case s.User:
		stderr.printf("The dock is running: see `dock status`, and its log with: %s\n", log)
	default:
		stderr.printf("The dock is running: see `sudo dock status`, and its log with: %s\n", log)
		stderr.printf("To let a user apply specs, set keys and run tasks: sudo usermod -aG %s USER\n", s.Name)
	}
	return nil
}

func uninstallCommand(options *service.Options) *cobra.Command {
	return &cobra.Command{
		Use:     "uninstall",
		Short:   "Stop and remove the service, keeping its state",
		Example: "  sudo dock service uninstall",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			s, err := service.New(*options)
			if err == nil {
				err = s.Uninstall(command.Context())
			}
			if err == nil {
				stderr.printf("Removed the service. Its state stays in %s, where a new install carries on.\n", s.Home)
			}
			return err
		},
	}
}

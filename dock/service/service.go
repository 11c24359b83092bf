// Package service runs a dock or a console under systemd.
//
//	s, err := service.New(service.Options{Console: true, Args: flags})
//	fmt.Print(s.Unit())
//	err = s.Install(ctx) // also upgrades
//	err = s.Start(ctx)   // returns once the program has said that it is ready
//
// The program's own part is [Ready].
package service

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"sleevedock/dock/api"
)

const (
	dockName    = "dock"
	consoleName = "dock-console"
)

// Options chooses one of the four services.
type Options struct {
	User    bool     // under the caller's own systemd, not the machine's
	Console bool     // the console, not the dock
	Args    []string // more arguments for `dock serve` or `dock console`
}

// A Service is a unit and the places that belong to it.
type Service struct {
	Options
	// Name is the unit's. A system service has a user and a group of that name too:
	// the console has its own, as it must never be able to read a dock's identity.
	Name     string
	Home     string
	Programs string // the folder of its own copies
	UnitFile string
	EnvFile  string // private, unlike a unit: a proxy's address may hold a password
	Path     string
	// Notes are what the installer should know of settings that were not carried over.
	Notes []string
}

// New works out a service from the caller's environment. It changes nothing.
func New(options Options) (*Service, error) {
	s := &Service{Options: options, Name: dockName}
	if options.Console {
		s.Name = consoleName
	}
	if options.User {
		if err := s.placeForUser(); err != nil {
			return nil, err
		}
	} else {
		s.Home, s.Programs = systemHome(s.Name), systemPrograms(s.Name)
		s.UnitFile, s.EnvFile = "/etc/systemd/system/"+s.Name+".service", "/etc/dock/"+s.Name+".env"
	}
	s.choosePath()
	for _, text := range append([]string{s.Home, s.Programs, s.EnvFile, s.Path}, s.Args...) {
		if strings.ContainsFunc(text, unicode.IsControl) {
			return nil, fmt.Errorf("a unit cannot hold %q, which has a control character", text)
		}
	}
	return s, nil
}

func systemHome(name string) string     { return filepath.Join(filepath.Dir(api.ServiceHome), name) }
func systemPrograms(name string) string { return "/usr/local/lib/" + name }

func (s *Service) placeForUser() error {
	user, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return err
	}
	s.Programs = filepath.Join(user, ".local", "lib", s.Name)
	s.UnitFile, s.EnvFile = filepath.Join(config, "systemd", "user", s.Name+".service"), filepath.Join(config, "dock", s.Name+".env")
	s.Home, err = api.OwnHome()
	return err
}

// Command words a call of systemctl or journalctl for this service's systemd.
func (s *Service) Command(program string, args ...string) []string {
	if s.User {
		return slices.Concat([]string{program, "--user"}, args)
	}
	return slices.Concat([]string{program}, args)
}

func (s *Service) systemctl(ctx context.Context, args ...string) error {
	return run(ctx, s.Command("systemctl", args...)...)
}

func run(ctx context.Context, command ...string) error {
	if output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, bytes.TrimSpace(output))
	}
	return nil
}

// checkManager refuses, before anything is changed, where the service could not be managed.
func (s *Service) checkManager(ctx context.Context) error {
	if _, err := os.Stat("/run/systemd/system"); err != nil || runtime.GOOS != "linux" {
		return &api.Error{Message: "systemd does not run this machine", Remedy: "have its own supervisor run `dock serve` or `dock console`"}
	}
	if !s.User && os.Geteuid() != 0 {
		return &api.Error{Message: "only root may change the machine's services", Remedy: "run this with sudo, or add --user for a service of your own"}
	}
	if err := s.systemctl(ctx, "show", "--property=Version"); err != nil {
		return &api.Error{Message: err.Error(), Remedy: "for --user, log in as that user: su and sudo start no systemd for one"}
	}
	return nil
}

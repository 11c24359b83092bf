package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"

	"sleevedock/dock/api"
)

// Install copies the programs, writes the unit and enables it. Over an installed service it
// is an upgrade, which takes effect at the next [Service.Start].
func (s *Service) Install(ctx context.Context, programs ...string) error {
	if err := s.checkManager(ctx); err != nil {
		return err
	}
	if err := s.checkKeepsArgs(); err != nil {
		return err
	}
	existing, err := os.ReadFile(s.EnvFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	environment, err := s.environment(string(existing))
	if err != nil {
		return err
	}
	if s.User {
		s.noteLingering()
	} else if err := s.makeAccount(ctx); err != nil {
		return err
	}
	if err := s.copyPrograms(programs); err != nil {
		return err
	}
	if err := errors.Join(writeFile(s.EnvFile, []byte(environment), 0o600), writeFile(s.UnitFile, []byte(s.Unit()), 0o644)); err != nil {
		return err
	}
	return s.systemctl(ctx, "enable", s.Name+".service") // which also reloads the units
}

var installedArgs = regexp.MustCompile(`(?m)^ExecStart=.*?/dock"? (?:serve|console) (.+)$`)

// checkKeepsArgs refuses an upgrade that would drop flags, such as a console's address, unasked.
func (s *Service) checkKeepsArgs() error {
	installed, _ := os.ReadFile(s.UnitFile) // there may be none
	if found := installedArgs.FindSubmatch(installed); found != nil && len(s.Args) == 0 {
		return &api.Error{
			Message: fmt.Sprintf("the installed service runs with: %s", found[1]),
			Remedy:  "give those flags again after --; to drop them, uninstall first, which keeps the state",
		}
	}
	return nil
}

func (s *Service) noteLingering() {
	if me, err := user.Current(); err == nil {
		if _, err := os.Stat("/var/lib/systemd/linger/" + me.Username); err != nil {
			s.Notes = append(s.Notes, "the service stops when you log out; to keep it running, and start it at boot: loginctl enable-linger")
		}
	}
}

// copyPrograms takes dock first, then its guest if there is one.
func (s *Service) copyPrograms(programs []string) error {
	for i, name := range []string{"dock", "dock-guest"}[:len(programs)] {
		content, err := os.ReadFile(programs[i])
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(s.Programs, name), content, 0o755); err != nil {
			return err
		}
	}
	return os.Chmod(s.Programs, 0o755) // whatever the umask
}

func writeFile(name string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(name, content, mode, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(mode))
}

// Start starts the service, or restarts it after its calls in flight, and waits until it is ready.
func (s *Service) Start(ctx context.Context) error {
	if err := s.systemctl(ctx, "restart", s.Name+".service"); err != nil {
		return &api.Error{
			Message: fmt.Sprintf("the service is installed, but did not start: %v", err),
			Remedy:  "`" + strings.Join(s.Command("journalctl", "-u", s.Name, "-n", "20"), " ") + "` says why; systemd keeps trying",
		}
	}
	return nil
}

// Uninstall stops the service, and removes its unit, settings and programs. The home stays,
// and so does the account, whose ids own the files in it.
func (s *Service) Uninstall(ctx context.Context) error {
	if _, err := os.Stat(s.UnitFile); err != nil {
		return &api.Error{Message: "there is no service at " + s.UnitFile, Remedy: "give the --user and --console that it was installed with"}
	}
	if err := s.checkManager(ctx); err != nil {
		return err
	}
	if err := s.systemctl(ctx, "disable", "--now", s.Name+".service"); err != nil {
		return err
	}
	for _, name := range []string{filepath.Join(s.Programs, "dock"), filepath.Join(s.Programs, "dock-guest"), s.EnvFile, s.UnitFile} {
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_, _ = os.Remove(s.Programs), os.Remove(filepath.Dir(s.EnvFile)) // each stays if it holds anything else
	return s.systemctl(ctx, "daemon-reload")
}

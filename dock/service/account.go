package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"sleevedock/dock/api"
)

// These are useradd's own defaults, which it does not apply to a system user.
const (
	firstSubordinate = 100_000
	subordinateCount = 65_536
)

// makeAccount makes what is missing of the service's user, group, subordinate ids and home.
func (s *Service) makeAccount(ctx context.Context) error {
	account, err := user.Lookup(s.Name)
	if _, unknown := errors.AsType[user.UnknownUserError](err); unknown {
		if err := run(ctx, "groupadd", "--system", "--force", s.Name); err != nil {
			return err
		}
		if err := run(ctx, "useradd", "--system", "--gid", s.Name, "--home-dir", s.Home, "--no-create-home", "--shell", "/usr/sbin/nologin", s.Name); err != nil {
			return err
		}
		account, err = user.Lookup(s.Name)
	}
	if err != nil {
		return err
	}
	if account.HomeDir != s.Home {
		return &api.Error{
			Message: fmt.Sprintf("this machine already has a user %s, whose home is %s and not the service's", s.Name, account.HomeDir),
			Remedy:  "rename that user, or install with --user",
		}
	}
	if !s.Console {
		if err := errors.Join(grantIDs(ctx, account, "/etc/subuid", "--add-subuids"), grantIDs(ctx, account, "/etc/subgid", "--add-subgids")); err != nil {
			return err
		}
	}
	return s.makeHome(account)
}

func grantIDs(ctx context.Context, account *user.User, file, flag string) error {
	// usermod refuses where the file is missing.
	created, err := os.OpenFile(file, os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	created.Close()
	table, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if first, granted := freeRange(string(table), account); !granted {
		return run(ctx, "usermod", flag, fmt.Sprintf("%d-%d", first, first+subordinateCount-1), account.Username)
	}
	return nil
}

// freeRange returns the first id above every range in a subuid(5) table, unless account has one.
func freeRange(table string, account *user.User) (first int64, granted bool) {
	first = firstSubordinate
	for line := range strings.Lines(table) {
		var start, count int64
		owner, span, _ := strings.Cut(line, ":")
		if _, err := fmt.Sscanf(span, "%d:%d", &start, &count); err != nil || count == 0 {
			continue
		}
		if owner == account.Username || owner == account.Uid {
			return 0, true
		}
		first = max(first, start+count)
	}
	return first, false
}

// makeHome is not left to StateDirectory, which would give the service a folder of another
// user's with all in it, and so take each workspace from its containers.
func (s *Service) makeHome(account *user.User) error {
	owner, err := credential(account)
	if err != nil {
		return err
	}
	if err := os.Mkdir(s.Home, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	uid, err := ownerOf(s.Home)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(s.Home, "identity")); err == nil && uid != owner.Uid {
		return &api.Error{
			Message: fmt.Sprintf("%s holds a dock of user %d, whose workspaces the service could not use", s.Home, uid),
			Remedy:  "save it with `dock backup`, move the folder away, install with --no-start, and run `dock restore`",
		}
	}
	return errors.Join(os.Chown(s.Home, int(owner.Uid), int(owner.Gid)), os.Chmod(s.Home, 0o750))
}

func ownerOf(name string) (uint32, error) {
	info, err := os.Stat(name)
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Stat_t).Uid, nil
}

func credential(account *user.User) (*syscall.Credential, error) {
	groups, err := account.GroupIds()
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

// AsOwner returns a command that runs dock with args as the owner of home, for root to use on
// another user's home: files and containers made there must be that user's. Otherwise it returns nil.
func AsOwner(ctx context.Context, home string, args ...string) (*exec.Cmd, error) {
	uid, err := ownerOf(home)
	if err != nil || uid == 0 || os.Geteuid() != 0 {
		return nil, nil // a missing home is for the caller to make or report
	}
	account, err := user.LookupId(strconv.Itoa(int(uid)))
	if err != nil {
		return nil, fmt.Errorf("finding the owner of %s: %w", home, err)
	}
	owner, err := credential(account)
	if err != nil {
		return nil, err
	}
	// A service's own copy is the one that its user is sure to be able to run.
	program := filepath.Join(systemPrograms(account.Username), "dock")
	if _, err := os.Stat(program); err != nil || home != systemHome(account.Username) {
		if program, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	command := exec.CommandContext(ctx, program, args...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // it clears up after itself
	// A session of its own keeps root's terminal from it, and a second signal, which would kill it.
	command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{Credential: owner, Setsid: true}
	// The owner can read this environment, so it gets no more of root's than it needs.
	command.Env = []string{"DOCK_HOME=" + home, "HOME=" + account.HomeDir, "PATH=" + strings.Join(standardPath, ":")}
	for _, name := range []string{"DOCK_ENGINE", "DOCKER_HOST"} {
		command.Env = append(command.Env, name+"="+os.Getenv(name))
	}
	return command, nil
}

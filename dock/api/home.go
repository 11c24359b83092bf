package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"sleevedock/internal/unixsocket"
)

const (
	// SocketName is the local API's socket, in the dock's home.
	SocketName = "dock.sock"
	// ServiceHome is the home of the dock that is installed as the machine's service.
	ServiceHome = "/var/lib/dock"

	serviceUnit = "/etc/systemd/system/dock.service"
)

// Home returns the absolute path of the home that a client addresses: DOCK_HOME, else
// the user's own while a dock answers there, else the installed service's, else the user's own.
func Home() (string, error) {
	own, err := OwnHome()
	if os.Getenv("DOCK_HOME") != "" || !serviceInstalled() || err == nil && listening(own) {
		return own, err
	}
	return ServiceHome, nil
}

// OwnHome returns the absolute path of the home in which this user runs a dock or a console:
// DOCK_HOME, else the user's XDG one. The service's home is only its own user's.
func OwnHome() (string, error) {
	if home := os.Getenv("DOCK_HOME"); home != "" {
		return filepath.Abs(home)
	}
	if info, err := os.Stat(ServiceHome); err == nil && serviceInstalled() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
		return ServiceHome, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "dock"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", &Error{Message: fmt.Sprintf("finding the dock's folder: %v", err), Remedy: "set DOCK_HOME"}
	}
	return filepath.Join(user, ".local", "state", "dock"), nil
}

func serviceInstalled() bool {
	_, err := os.Stat(serviceUnit)
	return err == nil
}

func listening(home string) bool {
	conn, err := unixsocket.Dial(context.Background(), filepath.Join(home, SocketName))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// explainService says why the installed service cannot be dialled, or returns nil
// if home is another's or the cause is not particular to a service.
func explainService(home string, err error) *Error {
	switch {
	case home != ServiceHome || !serviceInstalled():
	case errors.Is(err, fs.ErrPermission):
		return &Error{
			Message: "this machine's dock is a service, and only members of the group dock may use it",
			Remedy:  "run `sudo usermod -aG dock $USER` and log in again, or start a dock of your own with `dock up`",
		}
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return &Error{
			cause:   ErrNotRunning,
			Message: "the dock service is installed, but not running",
			Remedy:  "start it with `sudo systemctl start dock`; `journalctl -u dock` says why it stopped",
		}
	}
	return nil
}

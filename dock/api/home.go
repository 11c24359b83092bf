package api

import (
	"fmt"
	"os"
	"path/filepath"
)

// SocketName is the local API's socket, in the dock's home.
const SocketName = "dock.sock"

// Home returns the absolute path of the dock's state folder: DOCK_HOME, else
// the user's XDG one.
func Home() (string, error) {
	if home := os.Getenv("DOCK_HOME"); home != "" {
		return filepath.Abs(home)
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

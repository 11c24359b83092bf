package dock

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"sleevedock/dock/api"
	"sleevedock/internal/unixsocket"
)

const stateFile = "state.db"

// A home is a dock's state folder, held by one dock at a time. The group may
// enter it to reach the socket; everything else in it is the owner's alone.
type home struct {
	dir      string
	lock     *os.File
	listener net.Listener
}

func claimHome(dir string) (*home, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, &api.Error{Message: fmt.Sprintf("making the dock's folder: %v", err), Remedy: "set DOCK_HOME to a folder that you can write"}
	}
	lock, err := os.OpenFile(filepath.Join(dir, "dock.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, &api.Error{Message: fmt.Sprintf("locking the dock's folder: %v", err), Remedy: "run the dock as the folder's owner, or set DOCK_HOME to another"}
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		holder, _ := os.ReadFile(lock.Name())
		err = &api.Error{
			Message: fmt.Sprintf("a dock is already running in %s (process %s)", dir, holder),
			Remedy:  "see it with `dock status`, give it a spec with `dock apply FILE`, or set DOCK_HOME to run another",
		}
	}
	if err == nil {
		err = os.WriteFile(lock.Name(), []byte(strconv.Itoa(os.Getpid())), 0o600)
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return &home{dir: dir, lock: lock}, nil
}

func (h *home) path(name string) string { return filepath.Join(h.dir, name) }

// listen opens the local API's socket. It is made in a private folder and then
// moved, so that whatever the umask nobody connects before it has its mode.
func (h *home) listen() (err error) {
	private := h.path(".socket")
	defer os.RemoveAll(private)
	if err := errors.Join(os.RemoveAll(private), os.Mkdir(private, 0o700)); err != nil {
		return err
	}
	staged := filepath.Join(private, api.SocketName)
	listener, err := unixsocket.Listen(staged)
	if err != nil {
		return fmt.Errorf("opening the dock's socket: %w", err)
	}
	h.listener = listener
	if err := os.Chmod(staged, 0o660); err != nil {
		return err
	}
	return os.Rename(staged, h.path(api.SocketName))
}

func (h *home) release() error {
	if h.listener != nil {
		h.listener.Close()
		os.Remove(h.path(api.SocketName))
	}
	return h.lock.Close()
}

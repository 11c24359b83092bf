package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"sleevedock/console/store"
)

const (
	storeFile       = "console.db"
	lockFile        = "console.lock" // holds the URL of the console that last ran here
	certificateFile = "tls.pem"      // the self-signed certificate and its key
)

// claim makes the folder private, and holds it until the file is closed.
func claim(dir string) (*os.File, error) {
	err := os.MkdirAll(filepath.Dir(dir), 0o750)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = os.Chmod(dir, 0o700) //nolint:gosec // a folder
	}
	if err != nil {
		return nil, fmt.Errorf("making the console's folder: %w; set DOCK_HOME to a folder of your own", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	switch err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		err = fmt.Errorf("a console is already running in %s, at %s; use it, or set DOCK_HOME to run another", dir, lastURL(dir))
	case err == nil:
		err = lock.Truncate(0)
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

func lastURL(dir string) string {
	written, _ := os.ReadFile(filepath.Join(dir, lockFile)) // a restored folder has none
	return cmp.Or(string(written), "http://"+DefaultListen)
}

// ResetLink ends a member's password and sessions, and returns a one-time link
// for choosing a new password. It works whether or not a console runs in dir.
func ResetLink(ctx context.Context, dir, email string) (string, error) {
	path := filepath.Join(dir, storeFile)
	switch _, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no console in %s; set DOCK_HOME to the one that it runs with", dir)
	case err != nil:
		return "", fmt.Errorf("%w; run this as the console's user", err)
	}
	db, err := store.Open(path)
	if err != nil {
		return "", err
	}
	defer db.Close()
	issued, err := db.ResetPassword(ctx, store.CommandLine, email)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("no member has the address %q", email)
	}
	if err != nil {
		return "", err
	}
	return lastURL(dir) + issued.Path(), nil
}

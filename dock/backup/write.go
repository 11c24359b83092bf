package backup

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/machine"
	"sleevedock/dock/state"
	"sleevedock/internal/database"
	"sleevedock/sealing"
)

// Holds reports what there is to back up in home. It is an error if there is nothing.
func Holds(home string) (dock, console bool, err error) {
	dock, dockErr := readable(filepath.Join(home, identityFile))
	console, consoleErr := readable(filepath.Join(home, consoleDir))
	switch err = errors.Join(dockErr, consoleErr); {
	case errors.Is(err, fs.ErrPermission):
		err = &api.Error{
			Message: "a backup holds the identity, so only the owner of " + home + " may make one",
			Remedy:  "run this as that user or as root, or set DOCK_HOME to a home of your own",
		}
	case err == nil && !dock && !console:
		err = &api.Error{Message: "there is no dock or console in " + home, Remedy: "set DOCK_HOME to the home to back up"}
	}
	return dock, console, err
}

func readable(name string) (bool, error) {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

// Write writes the archive of options.Home. The running dock supplies the workspaces;
// if there is none, the caller holds the home's lock. After an error, what was written
// is an archive that [Inspect] refuses.
func Write(ctx context.Context, out io.Writer, options machine.Options, running *api.Client) error {
	hasDock, hasConsole, err := Holds(options.Home)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(options.Home, ".backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	stream, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	w := writer{tar.NewWriter(stream), options.Home, scratch}
	head, err := json.Marshal(manifest{Format: format, CreatedAt: time.Now().UTC()})
	if err == nil {
		err = addBytes(w.archive, manifestEntry, head)
	}
	// The console first: it forgets a key once its dock has it, so the other order could miss one in both.
	if err == nil && hasConsole {
		err = w.addConsole(ctx)
	}
	if err == nil && hasDock {
		err = w.addDock(ctx, options, running)
	}
	if err != nil {
		return err
	}
	return errors.Join(addBytes(w.archive, endEntry, nil), w.archive.Close(), stream.Close())
}

type writer struct {
	archive       *tar.Writer
	home, scratch string
}

// sideFiles end the names of files that mean something only to a running process.
var sideFiles = []string{"-wal", "-shm", "-journal", ".lock"}

func (w writer) addConsole(ctx context.Context) error {
	entries, err := os.ReadDir(filepath.Join(w.home, consoleDir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(consoleDir, entry.Name())
		switch {
		case isDatabase(name):
			_, err = w.addDatabase(ctx, name)
		case entry.Type().IsRegular() && !slices.ContainsFunc(sideFiles, func(end string) bool { return strings.HasSuffix(name, end) }):
			err = w.addFile(name, filepath.Join(w.home, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isDatabase(name string) bool { return path.Ext(name) == ".db" }

func (w writer) addDock(ctx context.Context, options machine.Options, running *api.Client) error {
	// A backup of a damaged identity would be worth nothing.
	identity, err := sealing.OpenIdentity(filepath.Join(w.home, identityFile))
	if err != nil {
		return err
	}
	names := []string{identityFile, configFile}
	settings, _ := config.Read(w.home) // one with a mistake in it is saved as it is
	if authority, err := filepath.Rel(w.home, settings.CAFile); err == nil && filepath.IsLocal(authority) {
		names = append(names, authority)
	}
	for _, name := range names {
		if err := w.addFile(name, filepath.Join(w.home, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	snapshot, err := w.addDatabase(ctx, stateFile)
	if err != nil {
		return err
	}
	if running != nil {
		return w.addServedWorkspaces(ctx, running)
	}
	options.Identity, options.Config = identity.Public(), config.Config{}
	if options.Recorded, err = recordedEngine(ctx, snapshot); err != nil || options.Recorded == "" {
		return err
	}
	engine, err := machine.OpenEngine(ctx, options)
	if err != nil {
		return err
	}
	return saveWorkspaces(ctx, engine, w.archive)
}

// recordedEngine is given the snapshot, because opening a state upgrades it.
func recordedEngine(ctx context.Context, snapshot string) (string, error) {
	db, err := state.Open(snapshot)
	if err != nil {
		return "", err
	}
	defer db.Close()
	return db.Engine(ctx)
}

func (w writer) addServedWorkspaces(ctx context.Context, running *api.Client) error {
	served, err := running.Workspaces(ctx)
	if err != nil {
		return err
	}
	defer served.Close()
	if err := copyEntries(w.archive, served, "."); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, served) // the dock's verdict follows the tar
	return err
}

func (w writer) addDatabase(ctx context.Context, name string) (snapshot string, err error) {
	snapshot = filepath.Join(w.scratch, strings.ReplaceAll(name, "/", "-"))
	if err := database.Backup(ctx, filepath.Join(w.home, name), snapshot); err != nil {
		return "", fmt.Errorf("copying %s: %w", name, err)
	}
	return snapshot, w.addFile(name, snapshot)
}

func (w writer) addFile(name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return addEntry(w.archive, &tar.Header{Name: name, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()}, file)
}

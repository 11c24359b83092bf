package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/machine"
	"sleevedock/dock/state"
	"sleevedock/sandbox"
	"sleevedock/sealing"
)

const (
	// stagingDir holds the home's files until the workspaces are back too.
	stagingDir = ".restoring"
	// A disk of its own has lostAndFound, and claiming a home makes lockFile.
	lostAndFound = "lost+found"
	lockFile     = "dock.lock"
)

// CheckEmpty refuses a home that has anything in it.
func CheckEmpty(home string) error {
	entries, err := os.ReadDir(home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &api.Error{Message: err.Error(), Remedy: "run this as the folder's owner or as root, or set DOCK_HOME to a new folder"}
	}
	for _, entry := range entries {
		if name := entry.Name(); name != lostAndFound && name != lockFile {
			return &api.Error{
				Message: fmt.Sprintf("%s is not empty (it has %s), and a restore overwrites nothing", home, name),
				Remedy:  "stop what runs there and move the folder away, or set DOCK_HOME to a new folder",
			}
		}
	}
	return nil
}

// Restore fills options.Home, which is empty and whose lock the caller holds, and returns the
// runs that it cancelled. checkConsole is given the console's database, to refuse one that
// this release cannot use. After an error the home is empty again.
func Restore(ctx context.Context, in io.Reader, options machine.Options, checkConsole func(path string) error) (cancelled []string, err error) {
	archive, err := openArchive(in)
	if err != nil {
		return nil, err
	}
	defer archive.close()
	r := restorer{archive: archive, options: options, staging: filepath.Join(options.Home, stagingDir)}
	err = r.stageFiles(checkConsole)
	if err == nil && r.hasDock {
		cancelled, err = r.restoreDock(ctx)
	}
	if err == nil && archive.entry.Name != endEntry {
		err = damaged(fmt.Errorf("%.200q is out of place", archive.entry.Name))
	}
	if err == nil {
		err = r.commit()
	}
	if err != nil {
		return nil, errors.Join(err, r.undo(context.WithoutCancel(ctx)))
	}
	return cancelled, nil
}

type restorer struct {
	archive *reader
	options machine.Options
	staging string
	hasDock bool
	engine  sandbox.Engine
	loaded  []string // the workspaces begun
}

// stageFiles takes the entries that come before the workspaces.
func (r *restorer) stageFiles(checkConsole func(path string) error) error {
	if err := os.Mkdir(r.staging, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(r.staging)
	if err != nil {
		return err
	}
	defer root.Close()
	for r.archive.entry.Typeflag == tar.TypeReg && r.archive.entry.Name != endEntry {
		name := r.archive.entry.Name
		r.hasDock = r.hasDock || name == identityFile
		err := writeFile(root, name, r.archive)
		if err == nil && path.Dir(name) == consoleDir && isDatabase(name) {
			err = checkConsole(filepath.Join(r.staging, name))
		}
		if err == nil {
			err = r.archive.next()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeFile(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

func (r *restorer) restoreDock(ctx context.Context) (cancelled []string, err error) {
	identity, err := sealing.OpenIdentity(filepath.Join(r.staging, identityFile))
	if err != nil {
		return nil, err
	}
	db, err := state.Open(filepath.Join(r.staging, stateFile))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if cancelled, err = closePast(ctx, db, identity, r.archive.CreatedAt); err != nil {
		return nil, err
	}
	settings, _ := config.Read(r.staging) // the dock reports a mistake in it when it starts
	r.options.Identity, r.options.Config.Engine = identity.Public(), cmp.Or(r.options.Config.Engine, settings.Engine)
	if r.engine, err = machine.OpenVacant(ctx, r.options); err != nil {
		return nil, err
	}
	if err := withGuest(ctx, r.engine, func(g guest) error { return r.loadWorkspaces(ctx, g) }); err != nil {
		return nil, err
	}
	return cancelled, db.SetEngine(ctx, r.engine.Name())
}

func (r *restorer) loadWorkspaces(ctx context.Context, g guest) error {
	for {
		switch top, stack := r.archive.place(); top {
		case warningsDir:
			if err := r.archive.next(); err != nil {
				return err
			}
		case workspacesDir:
			if err := sandbox.CheckName(machine.WorkspaceVolume(stack)); err != nil {
				return damaged(err)
			}
			r.loaded = append(r.loaded, stack)
			if err := g.load(ctx, stack, r.archive); err != nil {
				return fmt.Errorf("restoring the workspace of %s: %w", stack, err)
			}
		default:
			return nil
		}
	}
}

func (r *restorer) commit() error {
	entries, err := os.ReadDir(r.staging)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(r.staging, entry.Name()), filepath.Join(r.options.Home, entry.Name())); err != nil {
			return err
		}
	}
	home, err := os.Open(r.options.Home)
	if err != nil {
		return err
	}
	return errors.Join(os.Remove(r.staging), home.Sync(), home.Close())
}

func (r *restorer) undo(ctx context.Context) error {
	var failures []error
	for _, stack := range r.loaded {
		failures = append(failures, r.engine.RemoveVolume(ctx, machine.WorkspaceVolume(stack)))
	}
	entries, err := os.ReadDir(r.options.Home)
	for _, entry := range entries {
		if entry.Name() != lostAndFound {
			failures = append(failures, os.RemoveAll(filepath.Join(r.options.Home, entry.Name())))
		}
	}
	return errors.Join(append(failures, err)...)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"sleevedock/console/store"
	"sleevedock/dock"
	"sleevedock/dock/api"
	"sleevedock/dock/backup"
	"sleevedock/dock/service"
	"sleevedock/internal/printable"
)

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the dock and the console of this home in one file",
		Long: `Save what the home has in one file: a dock's identity, config, specs, keys, runs and workspaces,
and a console's database and certificate. Either may be running. With - it goes to stdout.
Whoever has the file can unseal every key in it, so keep it as you would the keys.`,
		Example: `  dock backup dock.tar.zst
  dock backup - | age -r "$RECIPIENT" > dock.tar.zst.age`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] != "-" {
				return backUpToFile(command.Context(), args[0])
			}
			if stdout.terminal {
				return usagef("a backup is not for a terminal: give a FILE, or a pipe")
			}
			return backUp(command.Context(), os.Stdout)
		},
	}
}

func backUpToFile(ctx context.Context, name string) error {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return usagef("%s is not a file that a backup can replace; for a stream, give -", name)
	}
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	defer file.Cleanup() //nolint:errcheck // it only removes what was not finished
	if err := backUp(ctx, file.File); err != nil {
		return err
	}
	summary, err := inspect(file.File)
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return err
	}
	stderr.printf("Saved %s in %s.\n", contents(summary), name)
	if summary.Dock {
		stderr.printf("It holds the dock's identity, which unseals every key: keep it as you would the keys.\n")
	} else {
		stderr.printf("It holds password hashes and the console's private key: keep it private.\n")
	}
	return nil
}

func backUp(ctx context.Context, out *os.File) error {
	options, err := backupOptions()
	if err != nil {
		return err
	}
	if owner, err := service.AsOwner(ctx, options.Home, "backup", "-"); owner != nil {
		owner.Stdout = out
		return delegate(owner)
	} else if err != nil {
		return err
	}
	return dock.Backup(ctx, options, out)
}

func restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring back a backup, in an empty home",
		Long: `Bring back a backup in an empty home, on either engine. Stop the original first.
Runs that were unfinished at the backup are cancelled, since the original may have carried them on.`,
		Example: "  DOCK_HOME=/srv/dock dock restore dock.tar.zst",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] == "-" {
				return restore(command.Context(), os.Stdin)
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return restore(command.Context(), file)
		},
	}
}

func restore(ctx context.Context, file *os.File) error {
	options, err := backupOptions()
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return usagef("a backup is checked before it is restored, so it must be a file, not a pipe or a folder")
	}
	if owner, err := service.AsOwner(ctx, options.Home, "restore", "-"); owner != nil {
		owner.Stdin = file
		return delegate(owner)
	} else if err != nil {
		return err
	}
	if err := backup.CheckEmpty(options.Home); err != nil {
		return err
	}
	summary, err := inspect(file)
	if err != nil {
		return err
	}
	cancelled, err := dock.Restore(ctx, options, fromStart(file), func(path string) error {
		db, err := store.Open(path)
		if err != nil {
			return err
		}
		return db.Close()
	})
	if err != nil {
		return err
	}
	stderr.printf("Restored %s in %s, as of %s.\n", contents(summary), options.Home, summary.CreatedAt.Local().Format(time.RFC1123))
	if len(cancelled) > 0 {
		stderr.printf("Cancelled %s that the original may have carried on: %s\n", count(len(cancelled), "unfinished run"), printable.Line(strings.Join(cancelled, " ")))
	}
	return nil
}

func backupOptions() (dock.Options, error) {
	home, err := api.Home()
	if err != nil {
		return dock.Options{}, err
	}
	// A console needs no guest, and an engine says so if it misses one.
	guest, err := guestPath()
	return dock.Options{Home: home, Engine: os.Getenv("DOCK_ENGINE"), Guest: guest, Log: newLogger(slog.LevelError)}, err
}

// delegate runs this program again, which reports its own errors.
func delegate(command *exec.Cmd) error {
	command.Stderr = os.Stderr
	err := command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return errReported
	}
	return err
}

func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, 1<<62) }

// inspect checks a whole archive, and prints its warnings.
func inspect(file *os.File) (backup.Summary, error) {
	summary, err := backup.Inspect(fromStart(file))
	for _, warning := range summary.Warnings {
		stderr.printf("%s %s\n", stderr.paint(yellow, "!"), printable.Line(warning))
	}
	return summary, err
}

func contents(summary backup.Summary) string {
	var parts []string
	if summary.Console {
		parts = append(parts, "a console")
	}
	if summary.Dock {
		parts = append(parts, "a dock with "+count(len(summary.Workspaces), "workspace"))
	}
	return strings.Join(parts, " and ")
}

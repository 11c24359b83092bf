package connect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"sleevedock/dock/spec/importer/document"
)

// Add puts the entry in the config at path, and reports whether that changed it. A different entry
// of the same name is ErrTaken, unless replace is set. A new file is private to its owner, and so
// is one that a secret entry is written to.
func (c Client) Add(path string, entry Entry, replace bool) (changed bool, err error) {
	if path, err = resolve(path); err != nil {
		return false, err
	}
	before, err := readIfThere(path)
	if err != nil {
		return false, err
	}
	after, err := c.edit(before, entry, replace)
	if err != nil {
		return false, fmt.Errorf("%s is left as it was: %w", path, err)
	}
	if bytes.Equal(before, after) {
		return false, nil
	}
	return true, write(path, before, after, entry.Secret)
}

// resolve follows symbolic links, so that they survive the file's replacement. The path need not exist.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("%s is a link to something that does not exist; create that, or remove the link", path)
	}
	folder, err := resolve(filepath.Dir(path))
	return filepath.Join(folder, filepath.Base(path)), err
}

func readIfThere(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	return document.Read(path)
}

func write(path string, before, after []byte, private bool) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	options := []renameio.Option{renameio.WithTempDir(folder), renameio.WithPermissions(0o600)}
	if !private {
		options = append(options, renameio.WithExistingPermissions())
	}
	pending, err := renameio.NewPendingFile(path, options...)
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it only removes what was never put in place
	if info, err := os.Stat(path); err == nil {
		if info.Mode()&0o200 == 0 {
			return fmt.Errorf("%s is read-only; make it writable, or paste in what --print gives", path)
		}
		owner := info.Sys().(*syscall.Stat_t)
		if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("keeping the owner of %s: %w", path, err)
		}
	}
	if _, err := pending.Write(after); err != nil {
		return err
	}
	if err := pending.Sync(); err != nil {
		return err
	}
	// A running client rewrites its own config.
	if now, err := readIfThere(path); err != nil || !bytes.Equal(now, before) {
		return fmt.Errorf("%s changed meanwhile, and is left as it is; run the command again", path)
	}
	return pending.CloseAtomicallyReplace()
}

// MayBeCommitted reports whether a file belongs to a project, where a token has no place: it is in a
// git work tree that does not ignore it, or outside one and named as the clients name a project's config.
func MayBeCommitted(ctx context.Context, path string) (bool, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return false, err
	}
	if home, err = resolve(home); err != nil {
		return false, err
	}
	if path, err = resolve(path); err != nil {
		return false, err
	}
	parent := filepath.Dir(path)
	for folder := parent; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			// Whatever keeps git from answering counts as not ignored.
			return exec.CommandContext(ctx, "git", "-C", folder, "-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--", path).Run() != nil, nil
		}
	}
	switch filepath.Base(parent) {
	case ".vscode", ".cursor", ".codex":
		return filepath.Dir(parent) != home, nil
	}
	return filepath.Base(path) == ".mcp.json", nil
}

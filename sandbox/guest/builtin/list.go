package builtin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

type listArguments struct {
	Path, Pattern string
	Depth         int
}

func (w *workspace) listFiles(ctx context.Context, a listArguments) (content, error) {
	a.Pattern = strings.TrimPrefix(a.Pattern, "**/") // A pattern applies at every depth anyway.
	if _, err := filepath.Match(a.Pattern, ""); err != nil || strings.Contains(a.Pattern, "/") {
		return content{}, errors.New("pattern must be a glob for one name, such as *.go; the folder goes in path")
	}
	if a.Depth < 0 {
		return content{}, errors.New("depth cannot be negative")
	}
	if a.Depth == 0 && a.Pattern == "" {
		a.Depth = 1
	}
	l := listing{listArguments: a, dir: w.resolve(a.Path)}
	if err := l.add(ctx, ".", 1); err != nil {
		return content{}, err
	}
	switch {
	case l.lines.Len() > maxText:
		l.lines.WriteString("[the list stops here: narrow it with path, depth or pattern]")
	case l.lines.Len() == 0 && a.Pattern != "":
		return text("[no name matches]"), nil
	case l.lines.Len() == 0:
		return text("[the folder is empty]"), nil
	}
	return text(l.lines.String()), nil
}

type listing struct {
	listArguments
	dir   string
	lines strings.Builder
}

func (l *listing) add(ctx context.Context, folder string, depth int) error {
	entries, err := os.ReadDir(filepath.Join(l.dir, folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if ctx.Err() != nil || l.lines.Len() > maxText {
			break
		}
		name := filepath.Join(folder, entry.Name())
		if matches, _ := filepath.Match(l.Pattern, entry.Name()); matches || l.Pattern == "" {
			fmt.Fprintf(&l.lines, "%s%s\n", name, l.describe(name, entry))
		}
		if entry.IsDir() && depth != l.Depth && entry.Name() != ".git" && entry.Name() != "node_modules" {
			if err := l.add(ctx, name, depth+1); err != nil {
				fmt.Fprintf(&l.lines, "[%v]\n", err)
			}
		}
	}
	return nil
}

func (l *listing) describe(name string, entry fs.DirEntry) string {
	switch entry.Type() {
	case fs.ModeDir:
		return "/"
	case fs.ModeSymlink:
		if target, err := os.Readlink(filepath.Join(l.dir, name)); err == nil {
			return " -> " + target
		}
	case 0:
		if info, err := entry.Info(); err == nil {
			return fmt.Sprintf(" (%d bytes)", info.Size())
		}
	default:
		return " (pipe, socket or device)"
	}
	return ""
}

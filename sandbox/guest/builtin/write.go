package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

const maxEdited = 32 << 20

type writeArguments struct{ Path, Content string }

func (w *workspace) writeFile(_ context.Context, a writeArguments) (content, error) {
	if a.Path == "" || strings.HasSuffix(a.Path, "/") {
		return content{}, errors.New("path must name a file, not a folder")
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	name := w.resolve(a.Path)
	if err := save(name, a.Content); err != nil {
		return content{}, err
	}
	return text(fmt.Sprintf("Wrote %d bytes to %s.", len(a.Content), name)), nil
}

// save replaces the file atomically. Through a symlink it changes the target and keeps the link.
func save(name, data string) error {
	info, err := os.Stat(name)
	switch {
	case err == nil:
		if err = checkRegular(name, info); err == nil {
			name, err = filepath.EvalSymlinks(name)
		}
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(name); err == nil {
			return fmt.Errorf("%s is a link to %s, which does not exist: write that file instead", name, target)
		}
		err = os.MkdirAll(filepath.Dir(name), 0o755)
	}
	if err != nil {
		return err
	}
	err = renameio.WriteFile(name, []byte(data), 0o644, renameio.WithTempDir(filepath.Dir(name)))
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", name, cause.Err) // The cause names a temporary file.
	}
	return err
}

type editArguments struct {
	Path string
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all"`
}

func (w *workspace) editFile(_ context.Context, a editArguments) (content, error) {
	if a.Old == "" {
		return content{}, errors.New("old_string is empty: to create a file, use write_file")
	}
	if a.Old == a.New {
		return content{}, errors.New("old_string and new_string are the same")
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	name := w.resolve(a.Path)
	before, err := load(name)
	if err != nil {
		return content{}, err
	}
	a = a.inLineEndingsOf(before)
	matches, at := strings.Count(before, a.Old), strings.Index(before, a.Old)
	switch {
	case matches == 0:
		return content{}, fmt.Errorf("old_string is not in %s: read the file, and copy the text with its exact whitespace", a.Path)
	case !a.All && at != strings.LastIndex(before, a.Old):
		return content{}, fmt.Errorf("old_string is in %s more than once: add the lines around it, or set replace_all", a.Path)
	case len(before)+matches*(len(a.New)-len(a.Old)) > maxEdited:
		return content{}, fmt.Errorf("%s would grow past %d MiB: use sed in shell", a.Path, maxEdited>>20)
	}
	if err := save(name, strings.ReplaceAll(before, a.Old, a.New)); err != nil {
		return content{}, err
	}
	line := 1 + strings.Count(before[:at], "\n")
	if matches == 1 {
		return text(fmt.Sprintf("Edited %s at line %d.", name, line)), nil
	}
	return text(fmt.Sprintf("Edited %s in %d places, the first at line %d.", name, matches, line)), nil
}

// inLineEndingsOf adapts an edit typed with LF to a file that has CRLF
// throughout, or at least in the place that the edit means.
func (a editArguments) inLineEndingsOf(file string) editArguments {
	crlfs := strings.Count(file, "\r\n")
	if crlfs > 0 && (crlfs == strings.Count(file, "\n") || !strings.Contains(file, a.Old)) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		a.Old, a.New = toCRLF.Replace(a.Old), toCRLF.Replace(a.New)
	}
	return a
}

func load(name string) (string, error) {
	file, err := openRegular(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var data strings.Builder
	if _, err := io.Copy(&data, io.LimitReader(file, maxEdited+1)); err != nil {
		return "", err
	}
	if data.Len() > maxEdited {
		return "", fmt.Errorf("%s is over %d MiB: use sed in shell", name, maxEdited>>20)
	}
	if strings.Contains(data.String(), "\x00") {
		return "", fmt.Errorf("%s is binary, or text that is not UTF-8: change it with shell", name)
	}
	return data.String(), nil
}

package guest

import (
	"errors"
	"os"
	"path"

	"sleevedock/sandbox/wire"
)

// put replaces a file in one step, so that the program never reads half of it.
func put(file wire.File) error {
	folder := path.Dir(file.Path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, ".dock-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(file.Text)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file.Path)
}

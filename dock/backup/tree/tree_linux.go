// Package tree is the guest's part of a backup: it turns a workspace into a tar
// stream, and such a stream back into a workspace.
//
// Unlike a copy to a user's machine, it leaves nothing out for safety, as both ends are
// inside a container. It keeps modes, times, hard links, pipes, and symlinks wherever
// they lead. Sockets are left out: they mean nothing without their program.
package tree

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
)

const (
	bufferSize = 64 << 10
	modeBits   = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
)

// Main serves "save DIR", which writes DIR to out and a line to warnings for each file that
// it has no steady copy of, and "load DIR", which fills the empty DIR from in.
func Main(args []string, in io.Reader, out, warnings io.Writer) error {
	if len(args) != 2 || args[0] != "save" && args[0] != "load" {
		return errors.New("usage: tree save|load DIR")
	}
	root, err := os.OpenRoot(args[1])
	if err != nil {
		return err
	}
	defer root.Close()
	if args[0] == "load" {
		return load(root, bufio.NewReaderSize(in, bufferSize))
	}
	buffered := bufio.NewWriterSize(out, bufferSize)
	if err := save(root, buffered, warnings); err != nil {
		return err
	}
	return buffered.Flush()
}

package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"time"

	"sleevedock/dock/machine"
	"sleevedock/sandbox"
)

// WriteWorkspaces writes the part of an archive that a running dock supplies, as a plain tar.
func WriteWorkspaces(ctx context.Context, engine sandbox.Engine, out io.Writer) error {
	archive := tar.NewWriter(out)
	if err := saveWorkspaces(ctx, engine, archive); err != nil {
		return err
	}
	return archive.Close()
}

func saveWorkspaces(ctx context.Context, engine sandbox.Engine, archive *tar.Writer) error {
	stacks, err := machine.Workspaces(ctx, engine)
	if err != nil || len(stacks) == 0 {
		return err
	}
	return withGuest(ctx, engine, func(g guest) error {
		for _, stack := range stacks {
			if err := g.save(ctx, stack, archive); err != nil {
				return fmt.Errorf("saving the workspace of %s: %w", stack, err)
			}
		}
		return nil
	})
}

// A guest reaches workspaces from a container with no keys, no network and an empty image.
type guest struct {
	engine sandbox.Engine
	image  string
}

func withGuest(ctx context.Context, engine sandbox.Engine, use func(guest) error) error {
	var rootfs bytes.Buffer
	empty := tar.NewWriter(&rootfs)
	if err := errors.Join(empty.WriteHeader(&tar.Header{Name: "etc/", Typeflag: tar.TypeDir, Mode: 0o755}), empty.Close()); err != nil {
		return err
	}
	g := guest{engine, "backup-" + strings.ToLower(rand.Text()[:12])}
	if err := engine.ImportImage(ctx, g.image, &rootfs); err != nil {
		return err
	}
	return cmp.Or(use(g), engine.RemoveImage(context.WithoutCancel(ctx), g.image))
}

// run mounts the workspace writable even to save it: a file with no read permission is lent one.
func (g guest) run(ctx context.Context, verb, stack string, in io.Reader, out io.Writer) (remarks []byte, err error) {
	policy := sandbox.Policy{
		Name:   stack + "/backup",
		Image:  g.image,
		Mounts: []sandbox.Mount{{Volume: machine.WorkspaceVolume(stack), Path: sandbox.Workspace}},
	}
	var stderr tail
	err = sandbox.Run(ctx, g.engine, policy, sandbox.Program{Args: []string{sandbox.GuestPath, "tree", verb, sandbox.Workspace}, Stderr: &stderr}, in, out)
	if _, exited := errors.AsType[*sandbox.ExitError](err); exited {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr))
	}
	return stderr, err
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-largestNote):]
	return len(p), nil
}

func (g guest) save(ctx context.Context, stack string, archive *tar.Writer) error {
	top := path.Join(workspacesDir, stack)
	if err := archive.WriteHeader(&tar.Header{Name: top, Typeflag: tar.TypeDir, Mode: 0o755, ModTime: time.Now()}); err != nil {
		return err
	}
	var warnings []byte
	err := pipe(func(out io.Writer) (err error) {
		warnings, err = g.run(ctx, "save", stack, nil, out)
		return err
	}, func(in io.Reader) error {
		return copyEntries(archive, in, top)
	})
	if err != nil || len(warnings) == 0 {
		return err
	}
	return addBytes(archive, path.Join(warningsDir, stack), warnings)
}

// load fills a workspace from the entries below the one that archive is at, and moves past them.
func (g guest) load(ctx context.Context, stack string, archive *reader) error {
	prefix := archive.entry.Name + "/"
	return pipe(func(out io.Writer) error {
		for files := tar.NewWriter(out); ; {
			if err := archive.next(); err != nil {
				return err
			}
			header, inside := *archive.entry, false
			if header.Name, inside = strings.CutPrefix(header.Name, prefix); !inside {
				return files.Close()
			}
			if header.Typeflag == tar.TypeLink {
				header.Linkname = strings.TrimPrefix(header.Linkname, prefix)
			}
			if err := addEntry(files, &header, archive); err != nil {
				return err
			}
		}
	}, func(in io.Reader) error {
		_, err := g.run(ctx, "load", stack, in, nil)
		return err
	})
}

// copyEntries adds a tar's entries below top. A sandbox chose their names, so none may lead elsewhere.
func copyEntries(archive *tar.Writer, in io.Reader, top string) error {
	for files := tar.NewReader(in); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !filepath.IsLocal(header.Name) || header.Typeflag == tar.TypeLink && !filepath.IsLocal(header.Linkname) {
			return fmt.Errorf("%.200q leads out of its workspace", header.Name)
		}
		if header.Name = path.Join(top, header.Name); header.Typeflag == tar.TypeLink {
			header.Linkname = path.Join(top, header.Linkname)
		}
		if err := addEntry(archive, header, files); err != nil {
			return err
		}
	}
}

// pipe runs both ends of a stream to their end. An error of either becomes the other's.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	in, out := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(out)
		out.CloseWithError(err)
		produced <- err
	}()
	err := consume(in)
	if err == nil {
		_, err = io.Copy(io.Discard, in)
	}
	in.CloseWithError(err)
	return cmp.Or(err, <-produced)
}

package docker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"

	"sleevedock/sandbox"
)

// imageRef hashes the id, since not every one is a valid tag. The host keeps
// the name from ever meaning an image in a public registry.
func (e *Engine) imageRef(id string) string {
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("localhost/dock-%s:%x", e.dock, sum[:16])
}

// ImportImage implements [sandbox.Engine]. The image has no configuration but
// its labels, so it brings no volume, variable or health check to a container.
func (e *Engine) ImportImage(ctx context.Context, id string, rootfs io.Reader) error {
	if err := sandbox.CheckName(id); err != nil {
		return err
	}
	if err := e.importImage(ctx, id, func(to io.Writer) error { return copyAdopted(to, rootfs) }); err != nil {
		return fmt.Errorf("importing image %s: %w", id, err)
	}
	return nil
}

func (e *Engine) importImage(ctx context.Context, id string, write func(io.Writer) error) error {
	defer e.busy.lock(e.imageRef(id))()
	if _, err := e.client.ImageInspect(ctx, e.imageRef(id)); err == nil {
		return write(io.Discard) // so that its source can finish
	} else if !errdefs.IsNotFound(err) {
		return err
	}
	// A request whose body breaks off stores nothing.
	body, feed := io.Pipe()
	sent := make(chan error)
	go func() {
		err := e.upload(ctx, id, body)
		body.CloseWithError(errStoppedReading)
		sent <- err
	}()
	err := write(feed)
	feed.CloseWithError(err)
	uploadErr := <-sent
	if err == nil || errors.Is(err, errStoppedReading) {
		return uploadErr
	}
	return err
}

var errStoppedReading = errors.New("the daemon stopped reading")

func (e *Engine) upload(ctx context.Context, id string, rootfs io.Reader) error {
	var options image.ImportOptions
	for label, value := range e.labels(id) {
		if value != "" {
			options.Changes = append(options.Changes, "LABEL "+label+"="+value)
		}
	}
	// Without its Close, which would hide why the reading stopped.
	source := image.ImportSource{Source: io.NopCloser(rootfs), SourceName: "-"}
	progress, err := e.client.ImageImport(ctx, source, e.imageRef(id), options)
	if err != nil {
		return err
	}
	defer progress.Close()
	for messages := json.NewDecoder(progress); ; {
		var message struct{ ErrorDetail struct{ Message string } }
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if message.ErrorDetail.Message != "" {
			return errors.New(message.ErrorDetail.Message)
		}
	}
}

// copyAdopted copies a tar as an engine stores it.
func copyAdopted(to io.Writer, rootfs io.Reader) error {
	in, out := tar.NewReader(rootfs), tar.NewWriter(to)
	for {
		entry, err := in.Next()
		if errors.Is(err, io.EOF) {
			// Reading on lets a writer finish, or say that it failed.
			if _, err := io.Copy(io.Discard, rootfs); err != nil {
				return err
			}
			return out.Close()
		} else if err != nil {
			return err
		}
		if keep, err := sandbox.AdoptEntry(entry); err != nil {
			return err
		} else if !keep {
			continue
		}
		// A new header has no extended attributes, such as a file's capabilities.
		plain := &tar.Header{Typeflag: entry.Typeflag, Name: entry.Name, Linkname: entry.Linkname, Mode: entry.Mode, ModTime: entry.ModTime}
		if entry.Typeflag == tar.TypeReg || entry.Typeflag == tar.TypeGNUSparse {
			plain.Typeflag, plain.Size = tar.TypeReg, entry.Size
		}
		if err := out.WriteHeader(plain); err != nil {
			return err
		}
		if _, err := io.Copy(out, in); err != nil {
			return err
		}
	}
}

// Images implements [sandbox.Engine].
func (e *Engine) Images(ctx context.Context) ([]string, error) {
	list, err := e.client.ImageList(ctx, image.ListOptions{Filters: e.mine()})
	var ids []string
	for _, found := range list {
		if id := found.Labels[nameLabel]; id != helperImage && slices.Contains(found.RepoTags, e.imageRef(id)) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// RemoveImage implements [sandbox.Engine].
func (e *Engine) RemoveImage(ctx context.Context, id string) error {
	if err := sandbox.CheckName(id); err != nil {
		return err
	}
	e.removeLeftovers(ctx)
	defer e.busy.lock(e.imageRef(id))()
	err := e.checkUnused(func(p sandbox.Policy) bool { return p.Image == id })
	if err == nil {
		err = e.removeImage(ctx, e.imageRef(id))
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w", id, err)
	}
	return nil
}

func (e *Engine) removeImage(ctx context.Context, ref string) error {
	_, err := e.client.ImageRemove(ctx, ref, image.RemoveOptions{})
	return removal(err)
}

package docker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	api "github.com/docker/docker/api/types/container"

	"sleevedock/sandbox"
)

// A helper is a short-lived container that does what the Engine API has no
// request for. Its image is the engine's own, so that no image from outside
// shapes a container that has a capability.
const (
	helperImage = ""        // no id of the dock's is empty
	helperDir   = "/volume" // all that the image holds: empty, and the sandbox user's
)

func (e *Engine) ensureHelperImage(ctx context.Context) error {
	return e.importImage(ctx, helperImage, func(rootfs io.Writer) error {
		archive := tar.NewWriter(rootfs)
		dir := &tar.Header{Typeflag: tar.TypeDir, Name: helperDir[1:], Mode: 0o755, Uid: sandbox.UID, Gid: sandbox.UID}
		return errors.Join(archive.WriteHeader(dir), archive.Close())
	})
}

// runHelper makes a confined container as changed by adjust, and runs it to its
// end if that gave the guest a command.
func (e *Engine) runHelper(ctx context.Context, adjust func(spec)) (err error) {
	if err := e.ensureHelperImage(ctx); err != nil {
		return err
	}
	c := e.newContainer(sandbox.Policy{})
	defer func() { err = errors.Join(err, c.Remove()) }()
	s := c.confined(e.imageRef(helperImage), sandbox.DefaultLimits)
	adjust(s)
	if err := c.makeFolder(); err != nil {
		return err
	}
	if err := c.create(ctx, s); err != nil || s.Cmd == nil {
		return err
	}
	if err := c.start(ctx); err != nil {
		return err
	}
	select {
	case <-c.ended:
		return c.failure
	case <-ctx.Done():
		return ctx.Err()
	}
}

// addAddresses is done before the guest has been given a program.
func (c *container) addAddresses(ctx context.Context, addresses []netip.Addr) error {
	if len(addresses) == 0 {
		return nil
	}
	err := c.engine.runHelper(ctx, func(s spec) {
		s.Cmd = []string{"addresses"}
		for _, address := range addresses {
			s.Cmd = append(s.Cmd, address.String())
		}
		s.User, s.host.CapAdd = "0:0", []string{"NET_ADMIN"}
		s.NetworkDisabled, s.host.NetworkMode = false, api.NetworkMode("container:"+c.id)
	})
	if err != nil {
		return fmt.Errorf("adding the listed addresses to the container's loopback: %w", err)
	}
	return nil
}

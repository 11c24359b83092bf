package sandbox

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Probe proves that engine runs containers and confines them. It checks one
// from inside, under the default policy, and leaves nothing behind.
func Probe(ctx context.Context, engine Engine) error {
	var rootfs bytes.Buffer
	empty := tar.NewWriter(&rootfs)
	if err := errors.Join(empty.WriteHeader(&tar.Header{Name: "etc/", Typeflag: tar.TypeDir, Mode: 0o755}), empty.Close()); err != nil {
		return err
	}
	policy := Policy{Name: "probe", Image: "probe-" + strings.ToLower(rand.Text()[:12])}
	err := engine.ImportImage(ctx, policy.Image, &rootfs)
	if err == nil {
		_, err = askGuest(ctx, engine, policy, "probe")
	}
	return errors.Join(err, engine.RemoveImage(context.WithoutCancel(ctx), policy.Image))
}

// VolumeSize returns the bytes that a volume's files take on disk. Any image will do.
// If a folder cannot be read, it returns the size of the rest with the error.
func VolumeSize(ctx context.Context, engine Engine, image, volume string) (int64, error) {
	policy := Policy{Name: "size of " + volume, Image: image, Mounts: []Mount{{Volume: volume, Path: Workspace, ReadOnly: true}}}
	output, err := askGuest(ctx, engine, policy, "size", Workspace)
	size, parseErr := strconv.ParseInt(output, 10, 64)
	if err == nil {
		err = parseErr
	}
	if err != nil {
		return size, fmt.Errorf("measuring volume %s: %w", volume, err)
	}
	return size, nil
}

// askGuest runs one of dock-guest's own commands, with no keys and no network.
func askGuest(ctx context.Context, engine Engine, policy Policy, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	err := Run(ctx, engine, policy, Program{Args: append([]string{GuestPath}, args...), Stderr: &stderr}, nil, &stdout)
	if err != nil && stderr.Len() > 0 {
		err = fmt.Errorf("%w: %.1000q", err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(stdout.String()), err
}

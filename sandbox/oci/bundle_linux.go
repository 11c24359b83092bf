package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox"
	"sleevedock/sandbox/wire"
)

// What a bundle holds.
const (
	configFile = "config.json"
	logFile    = "log" // what runc and the guest say of their own failures
	pidFile    = "pid"
	socketFile = "socket"
	topDir     = "top"    // the layer over the image: mount points, /etc files and the guest
	rootfsDir  = "rootfs" // where the two layers are mounted as one
)

// stage is where runc sees the bundle. Its first process in the container is
// already an unprivileged user when it looks for the root filesystem, and could
// not pass through the dock's private folders. Any folder would do that every
// machine has, that anyone may enter, and that holds nothing runc or the dock needs.
const stage = "/dev/pts"

// volumeDir is where in a bundle the policy's i'th volume is mounted.
func volumeDir(i int) string { return "volume" + strconv.Itoa(i) }

// writeBundle fills a new bundle. The image is never written to, so any number
// of containers can share it.
func (c *container) writeBundle(policy sandbox.Policy) error {
	root, err := os.OpenRoot(c.bundle())
	if err != nil {
		return err
	}
	defer root.Close()
	bundle := tree{root, c.engine.ids}
	spec, err := newSpec(c.id, policy, c.engine.ids)
	if err != nil {
		return err
	}
	config, err := json.Marshal(spec)
	if err != nil {
		return err
	}

	dirs := []string{rootfsDir}
	for _, dir := range []string{"/proc", "/sys", "/dev", "/etc", path.Dir(sandbox.GuestPath)} {
		dirs = append(dirs, topDir+dir)
	}
	for _, scratch := range policy.Limits.Scratch() {
		dirs = append(dirs, topDir+scratch.Path)
	}
	for i, mount := range policy.Mounts {
		dirs = append(dirs, volumeDir(i), topDir+mount.Path)
	}
	for _, dir := range dirs {
		if err := bundle.mkdirAll(dir); err != nil {
			return err
		}
	}
	files := map[string]string{configFile: string(config), topDir + wire.Socket: ""}
	for name, content := range sandbox.EtcFiles() {
		files[topDir+"/etc/"+name] = content
	}
	for name, content := range files {
		if err := errors.Join(bundle.writeFile(name, strings.NewReader(content)), bundle.publish(name, 0o644)); err != nil {
			return err
		}
	}
	return errors.Join(os.Link(c.engine.path(guestFile), c.bundle(topDir, sandbox.GuestPath)), bundle.Chmod(".", 0o755))
}

// mountBundle moves the calling thread to a mount namespace of its own, in
// which the bundle is at stage with its root filesystem and volumes mounted.
func (c *container) mountBundle(policy sandbox.Policy) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("making a mount namespace, which takes CAP_SYS_ADMIN: %w", err)
	}
	// The thread now has its own working folder too. Relative paths keep any
	// comma or colon in the engine's path out of the overlay's options.
	if err := unix.Chdir(c.engine.dir); err != nil {
		return err
	}
	type mount struct {
		source, target, kind string
		flags                uintptr
		options              string
	}
	bundle := path.Join(containersDir, c.id)
	layers := "lowerdir=" + path.Join(bundle, topDir) + ":" + path.Join(imagesDir, policy.Image)
	mounts := []mount{
		{target: "/", flags: unix.MS_REC | unix.MS_SLAVE},
		{"overlay", path.Join(bundle, rootfsDir), "overlay", unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV, layers},
	}
	for i, m := range policy.Mounts {
		mounts = append(mounts, mount{source: path.Join(volumesDir, m.Volume), target: path.Join(bundle, volumeDir(i)), flags: unix.MS_BIND})
	}
	for _, m := range append(mounts, mount{source: bundle, target: stage, flags: unix.MS_BIND | unix.MS_REC}) {
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s on %s: %w", m.source, m.target, err)
		}
	}
	return nil
}

// onSpareThread runs f on a thread that ends with it, and so takes its namespaces along.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		// The main thread never ends. Holding it sends the next try elsewhere.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(f)
	}()
	return <-result
}

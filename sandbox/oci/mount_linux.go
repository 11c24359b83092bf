package oci

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox"
)

// stage is where runc sees the bundle. Its first process in the container is
// already an unprivileged user when it looks for the root filesystem, and could
// not pass through the dock's private folders. Any folder would do that every
// machine has, that anyone may enter, and that holds nothing runc or the dock needs.
const stage = "/dev/pts"

// A layout is what is mounted for one container before runc starts.
type layout struct {
	Dir, Container, Image string // the engine's folder, and two ids in it
	Mounts                []sandbox.Mount
	Owner                 int // of volumes
}

// mount moves the calling thread to a mount namespace of its own, in which the
// bundle is at stage with its root filesystem and volumes mounted.
func (l layout) mount() error {
	if err := newMountNamespace(); err != nil {
		return err
	}
	// The thread now has its own working folder too. Relative paths keep any
	// comma or colon in the engine's path out of the overlay's options.
	if err := unix.Chdir(l.Dir); err != nil {
		return err
	}
	bundle := path.Join(containersDir, l.Container)
	layers := "lowerdir=" + path.Join(bundle, topDir) + ":" + path.Join(imagesDir, l.Image)
	if err := mount("overlay", path.Join(bundle, rootfsDir), "overlay", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, layers); err != nil {
		return err
	}
	for i, m := range l.Mounts {
		volume := path.Join(volumesDir, m.Volume)
		if err := l.ensureVolume(volume); err != nil {
			return err
		}
		if err := mount(volume, path.Join(bundle, volumeDir(i)), "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	return mount(bundle, stage, "", unix.MS_BIND|unix.MS_REC, "")
}

// ensureVolume sets the owner and mode every time, which mends a volume whose
// making was cut short, or whose program locked itself out.
func (l layout) ensureVolume(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return errors.Join(os.Lchown(dir, l.Owner, l.Owner), os.Chmod(dir, 0o755))
}

func newMountNamespace() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("making a mount namespace, which takes CAP_SYS_ADMIN: %w", err)
	}
	return mount("none", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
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

// Package docker is the sandbox engine for a local Docker or Podman daemon.
//
// Make one [Engine] for a dock, call Sweep, and pass it to sandbox.Start.
// Its containers, images and volumes live in the daemon, named and labelled
// with the dock's id, so that docks can share one. Its own folder holds:
//
//	guest, passwd, ...   what is mounted in every container
//	containers/NAME      that container's socket, from before it is made until it is gone
//	unowned/NAME         a mark on a volume that is not yet the sandbox user's
package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/docker/docker/api/types/filters"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"sleevedock/sandbox"
)

const (
	guestFile     = "guest"
	seccompFile   = "seccomp.json"
	socketFile    = "socket"
	containersDir = "containers"
	unownedDir    = "unowned"

	dockLabel = "dock.id"   // on everything of a dock's
	nameLabel = "dock.name" // what the dock calls it; empty on what the engine makes for itself
	homeLabel = "dock.dir"  // on containers: the engine's folder
)

// Config says where an engine lives.
type Config struct {
	Dir   string // the engine's own folder
	Dock  string // this dock's short id, of a-z and 0-9
	Guest string // dock-guest on the machine
	Host  string // the daemon's address; empty: DOCKER_HOST, else the usual sockets
}

// An Engine is a [sandbox.Engine] on the Docker Engine API.
type Engine struct {
	daemon
	dir     string
	dock    string
	seccomp string
	busy    locks // by the daemon's name for an image or a volume

	mu        sync.Mutex
	live      map[*container]sandbox.Policy
	leftovers []string // containers that the daemon was not there to remove
}

// validDock leaves out the hyphen, so that no two docks make the same name.
var validDock = regexp.MustCompile(`^[a-z0-9]{1,32}$`)

// New connects to the daemon and prepares the engine's folder. It starts and removes no container.
func New(ctx context.Context, config Config) (*Engine, error) {
	if !validDock.MatchString(config.Dock) {
		return nil, fmt.Errorf("%q is not a dock's id: use up to 32 of a-z and 0-9", config.Dock)
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	e := &Engine{dir: dir, dock: config.Dock, live: map[*container]sandbox.Policy{}}
	if e.seccomp, err = seccompProfile(); err != nil {
		return nil, err
	}
	if e.daemon, err = connect(ctx, config.Host); err != nil {
		return nil, err
	}
	if err := e.fillFolder(config.Guest); err != nil {
		return nil, errors.Join(err, e.client.Close())
	}
	return e, nil
}

// fillFolder copies the guest too, so that containers may run it whatever the
// original's mode, and an upgrade does not change it under a running dock.
func (e *Engine) fillFolder(guest string) error {
	for _, name := range []string{containersDir, unownedDir} {
		if err := os.MkdirAll(e.path(name), 0o700); err != nil {
			return err
		}
	}
	// Written where Sweep finds what a crash leaves.
	options := []renameio.Option{renameio.WithTempDir(e.path(containersDir)), renameio.WithStaticPermissions(0o555)}
	program, err := os.ReadFile(guest)
	if err != nil {
		return fmt.Errorf("copying dock-guest: %w", err)
	}
	files := sandbox.EtcFiles()
	files[guestFile], files[seccompFile] = string(program), e.seccomp
	for name, content := range files {
		if old, err := os.ReadFile(e.path(name)); err == nil && string(old) == content {
			continue
		}
		if err := renameio.WriteFile(e.path(name), []byte(content), 0o555, options...); err != nil {
			return err
		}
	}
	return nil
}

// Name returns "docker".
func (*Engine) Name() string { return "docker" }

// Shortfalls implements [sandbox.Engine].
func (e *Engine) Shortfalls() []sandbox.Finding { return shortfalls(e.info) }

// Space implements [sandbox.Engine].
func (e *Engine) Space(context.Context) (free, total int64, err error) {
	// The daemon's folders are closed to other users, who measure the nearest that they can name.
	for dir := filepath.Join("/", e.info.DockerRootDir, "volumes"); ; dir = filepath.Dir(dir) {
		var disk unix.Statfs_t
		err := unix.Statfs(dir, &disk)
		if err == nil {
			return int64(disk.Bavail) * disk.Frsize, int64(disk.Blocks) * disk.Frsize, nil
		} else if dir == "/" || !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return 0, 0, fmt.Errorf("measuring the disk of %s: %w", dir, err)
		}
	}
}

// Run implements [sandbox.Engine].
func (e *Engine) Run(ctx context.Context, policy sandbox.Policy) (sandbox.Container, error) {
	if err := errors.Join(ctx.Err(), policy.Check()); err != nil {
		return nil, err
	}
	e.removeLeftovers(ctx)
	c := e.newContainer(policy)
	if err := c.run(ctx, policy); err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

// checkUnused covers a container that the daemon has not been told of yet.
func (e *Engine) checkUnused(uses func(sandbox.Policy) bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, policy := range e.live {
		if uses(policy) {
			return fmt.Errorf("%w (%s)", sandbox.ErrInUse, policy.Name)
		}
	}
	return nil
}

func (e *Engine) path(names ...string) string {
	return filepath.Join(slices.Concat([]string{e.dir}, names)...)
}

// qualified is the daemon's name for one of the dock's volumes or containers.
func (e *Engine) qualified(name string) string { return "dock-" + e.dock + "-" + name }

func (e *Engine) labels(name string) map[string]string {
	return map[string]string{dockLabel: e.dock, nameLabel: name}
}

// mine selects this dock's things in a listing.
func (e *Engine) mine() filters.Args {
	return filters.NewArgs(filters.Arg("label", dockLabel+"="+e.dock))
}

// locks is a mutex for each name.
type locks struct{ byName sync.Map }

func (l *locks) lock(name string) (unlock func()) {
	value, _ := l.byName.LoadOrStore(name, new(sync.Mutex))
	mu := value.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

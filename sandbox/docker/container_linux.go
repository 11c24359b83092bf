package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"sleevedock/internal/unixsocket"
	"sleevedock/sandbox"
)

const (
	// daemonTimeout is far more than a request about one container takes, unless the daemon is stuck.
	daemonTimeout = time.Minute
	maxOutput     = 1000 // bytes kept of what the guest says of its own failure
)

type container struct {
	engine    *Engine
	name      string
	id        string // empty until the daemon has made it
	requested bool   // the daemon may have been asked to
	listener  *net.UnixListener
	connected atomic.Bool

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	ended        chan struct{} // closed when it has ended, or the daemon can no longer tell
	failure      error         // set before ended is closed; nil after status 0

	removing  sync.Once
	removeErr error
}

func (e *Engine) newContainer(policy sandbox.Policy) *container {
	c := &container{engine: e, name: e.qualified(strings.ToLower(rand.Text()[:12])), ended: make(chan struct{})}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.live[c] = policy
	return c
}

func (c *container) path(file string) string { return c.engine.path(containersDir, c.name, file) }

func (c *container) run(ctx context.Context, policy sandbox.Policy) error {
	for _, m := range policy.Mounts {
		if err := c.engine.ensureVolume(ctx, m.Volume); err != nil {
			return fmt.Errorf("volume %s: %w", m.Volume, err)
		}
	}
	if err := c.makeFolder(); err != nil {
		return err
	}
	if err := c.listen(); err != nil {
		return err
	}
	if err := c.create(ctx, c.sandboxSpec(policy)); errdefs.IsNotFound(err) {
		return fmt.Errorf("image %s has not been imported", policy.Image)
	} else if err != nil {
		return err
	}
	if err := c.start(ctx); err != nil {
		return err
	}
	return c.addAddresses(ctx, policy.Addresses)
}

// makeFolder records the container before the daemon hears of it.
func (c *container) makeFolder() error {
	if err := os.Mkdir(c.path("."), 0o700); err != nil {
		return err
	}
	return os.Link(c.engine.path(guestFile), c.path(guestFile))
}

func (c *container) listen() (err error) {
	if c.listener, err = unixsocket.Listen(c.path(socketFile)); err != nil {
		return err
	}
	return os.Chmod(c.path(socketFile), 0o666)
}

// uninterrupted is for a request that the daemon would go on with if the dock hung up.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), daemonTimeout)
}

func (c *container) create(ctx context.Context, s spec) error {
	request, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := c.engine.client.ContainerCreate(request, s.Config, s.host, nil, nil, c.name)
	c.id, c.requested = created.ID, !errdefs.IsNotFound(err)
	return errors.Join(err, ctx.Err())
}

// start attaches first: with no log, that is the only way to hear why a guest failed.
func (c *container) start(ctx context.Context) error {
	request, cancel := uninterrupted(ctx)
	defer cancel()
	output, err := c.engine.client.ContainerAttach(request, c.id, api.AttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		// Podman sets a container up on attaching, and only a start says why it could not.
		return cmp.Or(c.engine.client.ContainerStart(request, c.id, api.StartOptions{}), err)
	}
	if err := c.engine.client.ContainerStart(request, c.id, api.StartOptions{}); err != nil {
		output.Close()
		return err
	}
	watch, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stopWatching = func() {
		stop()
		output.Close()
	}
	c.watching.Go(func() { c.watch(watch, output.Reader) })
	return ctx.Err()
}

func (c *container) watch(ctx context.Context, output io.Reader) {
	var said strings.Builder
	_, _ = stdcopy.StdCopy(&said, &said, io.LimitReader(output, 64*maxOutput))
	_, _ = io.Copy(io.Discard, output)

	exited, lost := c.engine.client.ContainerWait(ctx, c.id, api.WaitConditionNotRunning)
	over := true
	select {
	case exit := <-exited:
		c.failure = c.explain(ctx, exit.StatusCode, said.String())
	case err := <-lost:
		c.failure = fmt.Errorf("the daemon went away: %w", err)
		// A guest can outlive its daemon, and its streams then tell of its end.
		over = !c.connected.Load()
	}
	close(c.ended)
	if over && c.listener != nil {
		c.listener.Close()
	}
}

func (c *container) explain(ctx context.Context, status int64, said string) error {
	if status == 0 {
		return nil
	}
	exit := &sandbox.ExitError{Code: int(status)}
	if state, err := c.state(ctx); err == nil {
		exit.OutOfMemory = state.OOMKilled
		said += state.Error
	}
	if said = strings.TrimSpace(said); said != "" {
		return fmt.Errorf("%w: %.*q", exit, maxOutput, said)
	}
	return exit
}

func (c *container) state(ctx context.Context) (*api.State, error) {
	found, err := c.engine.client.ContainerInspect(ctx, c.id)
	if err != nil {
		return nil, err
	}
	return found.State, nil
}

var errEnded = errors.New("the container ended")

// Accept implements [sandbox.Container].
func (c *container) Accept() (sandbox.Stream, error) {
	for {
		stream, err := c.listener.AcceptUnix()
		if err == nil {
			c.connected.Store(true)
			return stream, nil
		} else if errors.Is(err, net.ErrClosed) {
			if <-c.ended; c.failure != nil && !errors.Is(c.failure, context.Canceled) {
				return nil, fmt.Errorf("%w: %w", errEnded, c.failure)
			}
			return nil, errEnded
		}
		time.Sleep(50 * time.Millisecond) // out of descriptors, for now
	}
}

// Remove implements [sandbox.Container]. If the daemon is away, the guest still
// ends with its control stream, and the engine deletes the container once it is back.
func (c *container) Remove() error {
	c.removing.Do(func() {
		if c.stopWatching != nil {
			c.stopWatching()
			c.watching.Wait()
		}
		if c.listener != nil {
			c.listener.Close()
		}
		e := c.engine
		if c.requested {
			c.removeErr = e.removeContainer(context.Background(), c.name)
		} else {
			c.removeErr = os.RemoveAll(c.path("."))
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.live, c)
		if c.removeErr != nil {
			e.leftovers = append(e.leftovers, c.name)
		}
	})
	return c.removeErr
}

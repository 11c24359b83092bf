// Package dock is the node: it stores specs and sealed keys, and keeps the
// stacks they describe running.
//
//	node, err := dock.Open(ctx, dock.Options{Home: home, Log: log})
//	...
//	err = node.Serve(ctx) // until ctx ends; then it drains and closes
//
// Every change is stored first and then converged on (stack.go), so a start
// after a crash is the same as any other. A tool call enters through
// handler.go or a run (runs.go), and from there takes the one path in package
// call.
package dock

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sleevedock/dock/access"
	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/machine"
	"sleevedock/dock/runs"
	"sleevedock/dock/state"
	"sleevedock/observe"
	"sleevedock/sealing"
)

// drainTime is how long calls in flight get to finish when the dock stops.
const drainTime = 30 * time.Second

// Options says where a dock keeps its state and how it runs containers.
type Options struct {
	Home   string
	Engine string // overrides the config's
	Guest  string // the dock-guest program
	Log    *slog.Logger

	Listener config.Listener // each setting overrides the config's

	borrowed *config.Config // a temporary dock's settings, in place of its home's
}

// A Dock is one node, holding the lock on its home.
type Dock struct {
	*services
	options  Options
	home     *home
	identity *sealing.Identity

	door       *access.Door
	listener   *access.Listener // nil unless the dock listens on the network
	doorClosed sync.Once

	changed signal // any stack or key has

	pairing sync.Mutex // orders pairing and unpairing
	console atomic.Pointer[console]

	// maintaining lets one update or prune run at a time.
	maintaining sync.Mutex

	// changing orders changes to the desired state, from storing one to acting on it.
	changing   sync.Mutex
	closed     bool
	background sync.WaitGroup // removals and tests

	mu      sync.Mutex
	stacks  map[string]*stack
	trials  map[*stack]bool
	leaving map[string]*stack // removed, but still finishing calls
	keys    keyring
}

// services are what all the stacks of a dock share.
type services struct {
	*machine.Machine
	config config.Config
	db     *state.DB
	events *observe.Log
	ledger *runs.Ledger
	log    *slog.Logger

	monitors monitors
}

// Open locks the home, clears away what an earlier dock left behind, and starts
// the stored stacks. Clients can connect once it returns.
func Open(ctx context.Context, options Options) (_ *Dock, err error) {
	d := &Dock{options: options, services: &services{log: options.Log}, stacks: map[string]*stack{}, trials: map[*stack]bool{}, leaving: map[string]*stack{}}
	if d.home, err = claimHome(options.Home); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.release())
		}
	}()
	if d.config, err = options.readConfig(); err != nil {
		return nil, err
	}
	if d.db, err = state.Open(d.home.path(stateFile)); err != nil {
		return nil, err
	}
	if err := d.openKeys(ctx); err != nil {
		return nil, err
	}
	d.ledger = d.newLedger()
	if err := d.openEvents(ctx); err != nil {
		return nil, err
	}
	if err := d.openMachine(ctx); err != nil {
		return nil, err
	}
	d.startTraces()
	if err := d.openDoor(ctx); err != nil {
		return nil, err
	}
	stored, err := d.db.Stacks(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the stored specs: %w", err)
	}
	if err := d.home.listen(); err != nil {
		return nil, err
	}
	for _, record := range stored {
		d.restore(record)
	}
	if err := d.resumeLink(ctx); err != nil {
		d.stop()
		return nil, fmt.Errorf("the stored pairing: %w", err)
	}
	return d, nil
}

func (d *Dock) openMachine(ctx context.Context) error {
	recorded, err := d.db.Engine(ctx)
	if err != nil {
		return err
	}
	d.Machine, err = machine.Open(ctx, machine.Options{
		Home: d.home.dir, Guest: d.options.Guest, Identity: d.identity.Public(),
		Config: d.config, Recorded: recorded, Key: d.openKey, Log: d.log,
	})
	if err != nil {
		return err
	}
	for _, shortfall := range d.Engine.Shortfalls() {
		d.log.Warn("a limit is not enforced", "limit", shortfall.Name, "cause", shortfall.Detail, "remedy", shortfall.Remedy)
	}
	return d.db.SetEngine(ctx, d.Engine.Name())
}

// stop refuses further changes, and stops every stack after its calls in flight.
func (d *Dock) stop() {
	d.changing.Lock()
	defer d.changing.Unlock()
	d.closed = true
	var stopping sync.WaitGroup
	for _, s := range d.allStacks() {
		stopping.Go(func() { s.stop(drainTime, false) })
	}
	d.mu.Lock()
	for trial := range d.trials {
		stopping.Go(func() { trial.stopServers(0) })
	}
	d.mu.Unlock()
	stopping.Wait()
	d.background.Wait()
}

func (d *Dock) release() error {
	d.closeDoor()
	var errs []error
	if d.Machine != nil {
		errs = append(errs, d.RemoveContainers())
	}
	if d.events != nil {
		errs = append(errs, d.events.Close(), d.monitors.close())
	}
	if d.db != nil {
		errs = append(errs, d.db.Close())
	}
	return errors.Join(append(errs, d.home.release())...)
}

var errStopping = &api.Error{Message: "the dock is stopping", Remedy: "try again when it is back"}

// change runs one change to the desired state. Once begun it is finished, even
// if the client leaves, so that what runs never differs from what is stored.
func (d *Dock) change(ctx context.Context, do func(context.Context) error) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	if d.closed {
		return errStopping
	}
	defer d.changed.raise()
	return do(context.WithoutCancel(ctx))
}

func (d *Dock) allStacks() []*stack {
	d.mu.Lock()
	defer d.mu.Unlock()
	stacks := make([]*stack, 0, len(d.stacks))
	for _, name := range slices.Sorted(maps.Keys(d.stacks)) {
		stacks = append(stacks, d.stacks[name])
	}
	return stacks
}

func (d *Dock) stack(name string) (*stack, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.stacks[name]; s != nil {
		return s, nil
	}
	return nil, &api.Error{
		Message: fmt.Sprintf("there is no stack named %q", name),
		Remedy:  choices(slices.Sorted(maps.Keys(d.stacks)), "start one with `dock apply FILE`"),
	}
}

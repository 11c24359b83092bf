// Package fleet is the console's end of its docks' links.
//
// Serve [Fleet.Handler] at [link.Path]. The store is the only record: change a dock's specs or
// keys there, then say so, and the dock is sent its new desired state.
//
//	err := db.QueueKey(ctx, name, boxes)
//	docks.Changed(ids...)
//
// Methods such as [Fleet.Details] put a question to one dock. Its answer goes to the
// caller alone, and must not be stored or logged.
package fleet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"sleevedock/console/store"
	"sleevedock/dock/link"
)

const (
	// tidyEvery bounds how stale a dock's last sighting is after a crash, and how long a failed erasure waits.
	tidyEvery = 30 * time.Second
	// erasePause gathers the acknowledgements of many docks into one erasure.
	erasePause = 250 * time.Millisecond
)

// A Fleet holds the links that end at this console. It is safe for concurrent use.
type Fleet struct {
	db         *store.DB
	log        *slog.Logger
	consoleKey func() (link.ConsoleKey, error)
	guesses    guesses
	erase      chan struct{}

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	url      string
	sessions map[string]*session // by dock id
}

// A Dock is a paired dock, and whether it is linked now.
type Dock struct {
	store.Dock
	Online bool
}

// New returns a fleet with no links yet. Close it before db.
func New(db *store.DB, log *slog.Logger) *Fleet {
	f := &Fleet{db: db, log: log, erase: make(chan struct{}, 1), sessions: map[string]*session{}}
	f.ctx, f.stop = context.WithCancel(context.Background())
	f.consoleKey = untilKnown(func() (link.ConsoleKey, error) { return db.ConsoleKey(f.ctx) })
	f.running.Go(f.tidy)
	return f
}

// untilKnown is [sync.OnceValues], except that it tries again after an error.
func untilKnown[T any](read func() (T, error)) func() (T, error) {
	var mu sync.Mutex
	var value T
	var known bool
	return func() (_ T, err error) {
		mu.Lock()
		defer mu.Unlock()
		if !known {
			value, err = read()
			known = err == nil
		}
		return value, err
	}
}

// Close cuts every link, and waits until none uses the store.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.stop()
	f.mu.Unlock()
	f.running.Wait()
}

// SetURL sets the address that people paste into `dock pair`.
func (f *Fleet) SetURL(url string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.url = url
}

// URL returns what SetURL was given.
func (f *Fleet) URL() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.url
}

// NewCode makes a pairing code for whoever runs the console.
func (f *Fleet) NewCode(ctx context.Context) (store.Pairing, error) {
	return f.db.NewPairing(ctx, store.Member{})
}

// Docks returns the paired docks, by name.
func (f *Fleet) Docks(ctx context.Context) ([]Dock, error) {
	stored, err := f.db.Docks(ctx)
	docks := make([]Dock, len(stored))
	for i, dock := range stored {
		docks[i] = Dock{Dock: dock, Online: f.linkTo(dock.ID) != nil}
	}
	return docks, err
}

// Dock returns a paired dock, or [store.ErrNotFound].
func (f *Fleet) Dock(ctx context.Context, id string) (Dock, error) {
	dock, err := f.db.Dock(ctx, id)
	return Dock{Dock: dock, Online: f.linkTo(id) != nil}, err
}

// Changed says that the desired state of these docks, or with none named of every dock, has
// changed in the store. It does not wait. A dock that is away gets the change when it returns.
func (f *Fleet) Changed(dockIDs ...string) {
	signal(f.erase)
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(dockIDs) == 0 {
		for _, s := range f.sessions {
			signal(s.changed)
		}
	}
	for _, id := range dockIDs {
		if s := f.sessions[id]; s != nil {
			signal(s.changed)
		}
	}
}

// Revoke ends a dock's pairing and cuts its link. It is told now, or when it next connects.
func (f *Fleet) Revoke(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx) // once stored, it is seen through
	if err := f.db.RevokeDock(ctx, id); err != nil {
		return err
	}
	if dock := f.linkTo(id); dock != nil {
		dock.Revoke(ctx)
	}
	f.Changed() // its schedules pass to other docks
	return nil
}

// tidy erases delivered boxes, starting with any that a crash left, and notes who is linked.
func (f *Fleet) tidy() {
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	for {
		f.report(f.db.EraseBoxes(f.ctx))
		select {
		case <-f.erase:
			select {
			case <-time.After(erasePause):
			case <-f.ctx.Done():
			}
		case <-ticker.C:
			f.report(f.db.SawDocks(f.ctx, f.linked()...))
		case <-f.ctx.Done():
			f.report(f.db.EraseBoxes(context.WithoutCancel(f.ctx)))
			return
		}
	}
}

// report logs a failure of the store that no caller waits to hear of.
func (f *Fleet) report(err error) {
	if err != nil && f.ctx.Err() == nil {
		f.log.Error("the store failed", "cause", err)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

package call

import (
	"slices"
	"sync"
)

// maxUpdates bounds the URIs that wait for a slow watcher.
const maxUpdates = 1024

// A Change says which lists differ from what they were, and which subscribed resources were updated.
type Change struct {
	Tools, Resources, Prompts bool // Resources covers templates too
	Updated                   []string
}

// watchers fans changes out. Each watcher has a goroutine, and what happens while it is busy becomes one Change.
type watchers struct {
	mu  sync.Mutex
	all map[chan struct{}]*Change // by the channel that wakes each
}

// Watch calls watcher after each change, one call at a time, until stop has
// returned. A slow watcher holds up nothing. It must not call stop itself.
func (p *Path) Watch(watcher func(Change)) (stop func()) {
	w, wake := &p.watchers, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all == nil {
		w.all = map[chan struct{}]*Change{}
	}
	w.all[wake] = nil
	var teller sync.WaitGroup
	teller.Go(func() {
		for range wake {
			if change := w.take(wake); change != nil {
				watcher(*change)
			}
		}
	})
	return sync.OnceFunc(func() {
		w.mu.Lock()
		delete(w.all, wake)
		close(wake)
		w.mu.Unlock()
		teller.Wait()
	})
}

func (w *watchers) take(wake chan struct{}) *Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	change := w.all[wake]
	if change != nil {
		w.all[wake] = nil
	}
	return change
}

func (w *watchers) tell(change Change) {
	if !change.Tools && !change.Resources && !change.Prompts && len(change.Updated) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for wake, due := range w.all {
		if due == nil {
			due = new(Change)
			w.all[wake] = due
		}
		due.Tools, due.Resources, due.Prompts = due.Tools || change.Tools, due.Resources || change.Resources, due.Prompts || change.Prompts
		for _, uri := range change.Updated {
			if len(due.Updated) < maxUpdates && !slices.Contains(due.Updated, uri) {
				due.Updated = append(due.Updated, uri)
			}
		}
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

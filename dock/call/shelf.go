package call

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	shelfLife       = time.Hour // since a result was cut or last read
	maxShelved      = 200
	maxShelvedBytes = 32 << 20
)

// A shelf keeps the originals of a stack's cut results, in memory. When it is
// full, the one that has gone unread longest goes, but never the newest.
type shelf struct {
	mu    sync.Mutex
	items []shelved // in the order that they were last used
	bytes int
}

type shelved struct {
	*original
	handle string
	size   int
	expiry *time.Timer
}

// put returns a handle that is random, so that one from before a restart never finds another result.
func (s *shelf) put(o *original) (handle string) {
	handle = strings.ToLower(rand.Text()[:10])
	s.mu.Lock()
	defer s.mu.Unlock()
	item := shelved{original: o, handle: handle, size: cap(o.reply), expiry: time.AfterFunc(shelfLife, func() { s.expire(handle) })}
	s.items, s.bytes = append(s.items, item), s.bytes+item.size
	for len(s.items) > maxShelved || len(s.items) > 1 && s.bytes > maxShelvedBytes {
		s.remove(0)
	}
	return handle
}

// get returns nil for a handle that is unknown, or no longer kept.
func (s *shelf) get(handle string) *original {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.find(handle)
	if at < 0 {
		return nil
	}
	item := s.items[at]
	item.expiry.Reset(shelfLife)
	s.items = append(slices.Delete(s.items, at, at+1), item)
	return item.original
}

func (s *shelf) expire(handle string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := s.find(handle); at >= 0 {
		s.remove(at)
	}
}

func (s *shelf) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.items) > 0 {
		s.remove(0)
	}
}

// find needs s.mu, as does remove.
func (s *shelf) find(handle string) int {
	return slices.IndexFunc(s.items, func(item shelved) bool { return item.handle == handle })
}

func (s *shelf) remove(at int) {
	s.items[at].expiry.Stop()
	s.bytes -= s.items[at].size
	s.items = slices.Delete(s.items, at, at+1)
}

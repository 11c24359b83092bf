package dock

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"sleevedock/sealing"
)

// A liveMasker masks a stack's keys and tokens as they are at each use, and
// credentials of a known shape. It needs no lock.
type liveMasker struct{ latest atomic.Pointer[masking] }

type masking struct {
	masks  []sealing.Mask
	masker *sealing.Masker
}

func (m *liveMasker) now() *sealing.Masker  { return m.latest.Load().masker }
func (m *liveMasker) masks() []sealing.Mask { return m.latest.Load().masks }

// Mask returns text with a marker in place of each secret.
func (m *liveMasker) Mask(text string) string { return m.now().Mask(text) }

// setMasker brings s.now.masker in line with the keys and tokens. The caller holds s.mu.
func (s *stack) setMasker() {
	masks := slices.Concat(s.now.masks, s.signIns.masks())
	if before := s.masker.latest.Load(); before == nil || !slices.Equal(masks, before.masks) {
		s.now.masker = sealing.NewMasker(masks)
		s.masker.latest.Store(&masking{masks, s.now.masker.WithCredentials()})
	}
}

// remask takes in a new token.
func (s *stack) remask() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setMasker()
	s.publish()
}

// A tokenWriter masks tokens that are issued after the stream began. It writes to a
// masking writer, which still catches a key that is split across a change of masker.
type tokenWriter struct {
	live *liveMasker
	to   io.WriteCloser

	mu      sync.Mutex
	masker  *sealing.Masker
	through io.WriteCloser
}

func (w *tokenWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := w.live.now(); now != w.masker {
		w.flush()
		w.masker, w.through = now, now.Writer(w.to)
	}
	return w.through.Write(p)
}

func (w *tokenWriter) flush() {
	if w.through != nil {
		w.through.Close()
	}
}

func (w *tokenWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flush()
	return w.to.Close()
}

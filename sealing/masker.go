package sealing

import (
	"io"
	"strings"
	"sync"
)

// A Mask names a secret. The label "github.Authorization" gives the marker
// ***github.Authorization***.
type Mask struct {
	Label  string
	Secret Secret
}

// A Masker replaces known secrets with their markers, whether they are plain
// or URL-, JSON-, base64- or hex-encoded. It is immutable and safe for concurrent
// use, and it allocates nothing for text that holds no secret.
type Masker struct {
	secrets, markers *index
	credentials      bool
}

// NewMasker returns a masker for masks. Of several with one value, the first names it.
func NewMasker(masks []Mask) *Masker {
	var secrets, lines []pattern
	markers := appendPatterns(nil, encodedForms(CredentialMarker), CredentialMarker)
	for _, mask := range masks {
		marker := "***" + mask.Label + "***"
		markers = appendPatterns(markers, encodedForms(marker), marker)

		value := mask.Secret.Reveal()
		if value == "" {
			continue
		}
		// Servers trim what they are given, and space around a key tells nothing.
		if trimmed := strings.TrimSpace(value); len(trimmed) >= minSecretChars {
			value = trimmed
		}
		secrets = appendPatterns(secrets, encodedForms(value), marker)
		lines = appendPatterns(lines, secretLines(value), marker)
	}
	return &Masker{secrets: newIndex(append(secrets, lines...)), markers: newIndex(markers)}
}

// WithCredentials returns a masker whose Mask, MaskBytes and Writer also do what [MaskCredentials] does.
func (m *Masker) WithCredentials() *Masker {
	return &Masker{secrets: m.secrets, markers: m.markers, credentials: true}
}

func appendPatterns(patterns []pattern, forms []string, marker string) []pattern {
	for _, form := range forms {
		patterns = append(patterns, pattern{form, marker})
	}
	return patterns
}

// Mask returns s with a marker in place of each secret.
func (m *Masker) Mask(s string) string {
	if m.credentials {
		return string(m.MaskBytes([]byte(s)))
	}
	return mask(m.secrets, s)
}

// MaskBytes is Mask for bytes. It returns s itself when s holds no secret, and never changes it.
func (m *Masker) MaskBytes(s []byte) []byte {
	s = mask(m.secrets, s)
	if m.credentials {
		s, _ = MaskCredentials(s)
	}
	return s
}

// Reach is the length of the longest form of any secret.
func (m *Masker) Reach() int { return m.secrets.longest }

// FindSpan returns where the first secret in s starts and ends, and its marker, which is empty if there is none.
func (m *Masker) FindSpan(s []byte) (start, end int, marker string) {
	search(m.secrets, s, func(at int, p *pattern) bool {
		start, end, marker = at, at+len(p.form), p.marker
		return false
	})
	return start, end, marker
}

// FindSecret returns the marker of the first secret in s.
func (m *Masker) FindSecret(s []byte) (marker string, found bool) { return m.secrets.first(s) }

// FindMarker returns the first of this masker's markers in s, plain or encoded.
// [CredentialMarker] is always one of them.
func (m *Masker) FindMarker(s []byte) (marker string, found bool) { return m.markers.first(s) }

func mask[T text](x *index, s T) T {
	var r rewrite
	replaceBefore(&r, x, s, len(s))
	if r.out == nil {
		return s
	}
	return T(append(r.out, s[r.done:]...))
}

// A rewrite is masked output in the making.
type rewrite struct {
	out    []byte
	done   int    // how much of the input out stands for
	marker string // the last one written
}

// replaceBefore rewrites s up to the end of the last secret that starts before limit.
// Secrets that overlap are hidden whole, behind a marker each.
func replaceBefore[T text](r *rewrite, x *index, s T, limit int) {
	search(x, s, func(start int, p *pattern) bool {
		if start >= limit {
			return false
		}
		end := start + len(p.form)
		switch {
		case end <= r.done:
			return true
		case start >= r.done:
			r.out = append(append(r.out, s[r.done:start]...), p.marker...)
		case p.marker != r.marker:
			r.out = append(r.out, p.marker...)
		}
		r.done, r.marker = end, p.marker
		return true
	})
}

// Writer returns a writer that masks what passes to w, however it is split
// into writes. It holds back only an ending that may be the start of a secret,
// so ordinary lines pass at once. Close writes that ending and leaves w open.
// [Masker.WithCredentials] also holds back an unfinished line or private key.
// The writer is safe for concurrent use.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	if m.credentials {
		lines := &credentialWriter{w: w}
		return &maskingWriter{secrets: m.secrets, w: lines, credentials: lines}
	}
	return &maskingWriter{secrets: m.secrets, w: w}
}

type maskingWriter struct {
	secrets     *index
	w           io.Writer
	credentials *credentialWriter // w, if credentials are masked too

	mu      sync.Mutex
	held    []byte
	rewrite rewrite // of held, whose first bytes a marker already written may cover
}

func (w *maskingWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held = append(w.held, p...)
	if err := w.release(w.secrets.unfinished(w.held)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *maskingWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.release(len(w.held)); err != nil || w.credentials == nil {
		return err
	}
	return w.credentials.release(len(w.credentials.held))
}

// release masks and writes the first n held bytes.
func (w *maskingWriter) release(n int) error {
	if n == 0 {
		return nil
	}
	r := &w.rewrite
	r.out = r.out[:0]
	replaceBefore(r, w.secrets, w.held, n)
	r.out = append(r.out, w.held[min(r.done, n):n]...)
	r.done = max(r.done-n, 0)
	w.held = append(w.held[:0], w.held[n:]...)
	if len(r.out) == 0 {
		return nil
	}
	_, err := w.w.Write(r.out)
	return err
}

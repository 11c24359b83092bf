package sealing

import (
	"bytes"
	"io"
)

// maxHeldBytes is well above any token or private key.
const maxHeldBytes = 64 << 10

// A credentialWriter masks credentials in a stream. It passes on whole lines,
// and keeps those of a private key until the key ends.
type credentialWriter struct {
	w    io.Writer
	held []byte
}

func (w *credentialWriter) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	if len(w.held) <= maxHeldBytes && bytes.IndexByte(p, '\n') < 0 {
		return len(p), nil
	}
	n := settled(w.held, "\n")
	if len(w.held)-n > maxHeldBytes {
		n = settled(w.held, "\n\t \"',;<>") // no token holds these
	}
	if len(w.held)-n > maxHeldBytes {
		n = len(w.held)
	}
	if err := w.release(n); err != nil {
		return 0, err
	}
	return len(p), nil
}

// settled returns how much of s, up to one of breaks, is masked the same whatever follows.
func settled(s []byte, breaks string) int {
	n := bytes.LastIndexAny(s, breaks) + 1
	for {
		start := bytes.LastIndex(s[:min(len(s), n+len(keyOpening)-1)], []byte(keyOpening))
		if start < 0 {
			return n
		}
		if block := readKeyBlock(s[start:]); !block.open && start+block.length <= n && !readKeyBlock(s[start:n]).open {
			return n
		}
		n = bytes.LastIndexAny(s[:start], breaks) + 1
	}
}

func (w *credentialWriter) release(n int) error {
	if n == 0 {
		return nil
	}
	masked, _ := MaskCredentials(w.held[:n])
	_, err := w.w.Write(masked)
	w.held = append(w.held[:0], w.held[n:]...)
	return err
}

package tree

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A meddler changes the workspace each time that a part of its stream is written.
type meddler struct {
	bytes.Buffer
	meddle func()
}

func (m *meddler) Write(p []byte) (int, error) {
	m.meddle()
	return m.Buffer.Write(p)
}

func TestAFileThatChangesIsReadAgainOrNamed(t *testing.T) {
	for name, changes := range map[string]int{"once": 1, "always": 1000} {
		t.Run(name, func(t *testing.T) {
			from, to := t.TempDir(), t.TempDir()
			content := bytes.Repeat([]byte("a"), 8*bufferSize)
			write := func() {
				if err := os.WriteFile(filepath.Join(from, "busy"), content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			write()
			stream := &meddler{meddle: func() {
				if changes--; changes >= 0 {
					content = bytes.Repeat([]byte("b"), len(content)-100)
					write()
				}
			}}
			var warnings strings.Builder
			if err := Main([]string{"save", from}, nil, stream, &warnings); err != nil {
				t.Fatal(err)
			}
			if err := Main([]string{"load", to}, &stream.Buffer, io.Discard, io.Discard); err != nil {
				t.Fatal(err)
			}
			if warned := strings.Contains(warnings.String(), `"busy" kept changing`); warned != (name == "always") {
				t.Errorf("the warnings are %q", warnings.String())
			}
			if got, err := os.ReadFile(filepath.Join(to, "busy")); err != nil || name == "once" && !bytes.Equal(got, content) {
				t.Errorf("the copy has %d bytes (%v), and differs from the file's %d", len(got), err, len(content))
			}
		})
	}
}

func TestASparseFileCostsOnlyItsData(t *testing.T) {
	const size = 200 << 30
	from, to := t.TempDir(), t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	parts := map[int64]string{0: "first", 70<<30 + 3: "middle", 150 << 30: "last"}
	original, err := os.Create(filepath.Join(from, "disk"))
	must(err)
	defer original.Close()
	must(original.Truncate(size))
	for offset, text := range parts {
		_, err := original.WriteAt([]byte(text), offset)
		must(err)
	}

	var stream bytes.Buffer
	must(Main([]string{"save", from}, nil, &stream, io.Discard))
	if stream.Len() > 16<<20 {
		t.Errorf("the stream has %d bytes", stream.Len())
	}
	must(Main([]string{"load", to}, &stream, io.Discard, io.Discard))
	restored, err := os.Open(filepath.Join(to, "disk"))
	must(err)
	defer restored.Close()
	if end, err := restored.Seek(0, io.SeekEnd); err != nil || end != size {
		t.Errorf("the copy has %d bytes (%v)", end, err)
	}
	for offset, text := range parts {
		got := make([]byte, len(text)+1)
		if _, err := restored.ReadAt(got, offset); err != nil || string(got) != text+"\x00" {
			t.Errorf("at %d the copy has %q (%v)", offset, got, err)
		}
	}
}

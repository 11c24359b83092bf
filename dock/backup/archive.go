// Package backup turns a home into one archive, and an archive into a home.
//
//	err := backup.Write(ctx, out, options, client) // a nil client: the dock is stopped
//	summary, err := backup.Inspect(archive)        // reads all of it, and changes nothing
//	cancelled, err := backup.Restore(ctx, archive, options, checkConsole)
//
// An archive is a tar in zstd, whose checksum covers every byte. In order, it holds:
//
//	manifest.json                    the format and the time
//	console/...                      a console's database and certificate
//	identity, config.yaml, state.db  a dock
//	workspaces/STACK/...             each workspace
//	warnings/STACK                   after it, the files that would not keep still
//	end                              empty: nothing is missing
//
// The identity and the databases are read from the home, never through the dock's API,
// so only a user who can read them already can back them up.
package backup

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"sleevedock/dock/api"
)

const (
	format = 1

	manifestEntry = "manifest.json"
	endEntry      = "end"
	identityFile  = "identity"
	configFile    = "config.yaml"
	stateFile     = "state.db"
	consoleDir    = "console"
	workspacesDir = "workspaces"
	warningsDir   = "warnings"

	// largestNote bounds the manifest, and the warnings of one workspace.
	largestNote = 16 << 10
)

type manifest struct {
	Format    int       `json:"dockBackup"`
	CreatedAt time.Time `json:"createdAt"`
}

// A Summary says what an archive holds.
type Summary struct {
	CreatedAt     time.Time
	Dock, Console bool
	Workspaces    []string
	Warnings      []string
}

// Inspect reads a whole archive, and refuses one that is damaged, cut short or too new.
func Inspect(in io.Reader) (Summary, error) {
	archive, err := openArchive(in)
	if err != nil {
		return Summary{}, err
	}
	defer archive.close()
	summary := Summary{CreatedAt: archive.CreatedAt}
	for archive.entry.Name != endEntry {
		switch top, rest := archive.place(); {
		case top == identityFile:
			summary.Dock = true
		case top == consoleDir:
			summary.Console = true
		case top == workspacesDir && !strings.Contains(rest, "/"):
			summary.Workspaces = append(summary.Workspaces, rest)
		case top == warningsDir:
			text, err := io.ReadAll(io.LimitReader(archive, largestNote))
			if err != nil {
				return Summary{}, damaged(err)
			}
			for line := range strings.Lines(string(text)) {
				summary.Warnings = append(summary.Warnings, rest+": "+strings.TrimSpace(line))
			}
		}
		if err := archive.next(); err != nil {
			return Summary{}, err
		}
	}
	return summary, nil
}

// A reader stands at one entry of an archive, and reads that entry's content.
type reader struct {
	*tar.Reader
	manifest
	entry  *tar.Header
	stream *zstd.Decoder
}

// openArchive returns a reader at the entry after the manifest.
func openArchive(in io.Reader) (*reader, error) {
	stream, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	r := &reader{Reader: tar.NewReader(stream), stream: stream}
	if err = r.readManifest(); err == nil {
		err = r.next()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *reader) readManifest() error {
	notOurs := &api.Error{Message: "this is not a backup of Dock", Remedy: "give a file that `dock backup` wrote"}
	first, err := r.Next()
	switch {
	case errors.Is(err, zstd.ErrMagicMismatch), errors.Is(err, io.EOF):
		return notOurs
	case err != nil:
		return damaged(err)
	case first.Name != manifestEntry:
		return notOurs
	}
	err = json.NewDecoder(io.LimitReader(r, largestNote)).Decode(&r.manifest)
	switch {
	case r.Format > format:
		return &api.Error{
			Message: fmt.Sprintf("the backup is from a newer release of Dock (format %d; this one reads up to %d)", r.Format, format),
			Remedy:  "upgrade Dock, and restore again",
		}
	case err != nil:
		return damaged(err)
	case r.Format < 1:
		return notOurs
	}
	return nil
}

// next moves on to the next entry. Reaching the last one proves the checksum.
func (r *reader) next() (err error) {
	switch r.entry, err = r.Next(); {
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	case err != nil:
	case !filepath.IsLocal(r.entry.Name) || filepath.Clean(r.entry.Name) != r.entry.Name:
		err = fmt.Errorf("it has an entry named %.200q", r.entry.Name)
	case r.entry.Name == endEntry:
		_, err = io.Copy(io.Discard, r.stream)
	}
	if err != nil {
		return damaged(err)
	}
	return nil
}

// place splits the entry's name after its first part.
func (r *reader) place() (top, rest string) {
	top, rest, _ = strings.Cut(r.entry.Name, "/")
	return top, rest
}

func (r *reader) close() { r.stream.Close() }

func damaged(cause error) error {
	return &api.Error{Message: fmt.Sprintf("the backup is damaged or cut short: %v", cause), Remedy: "copy it again, or use an earlier one"}
}

func addBytes(archive *tar.Writer, name string, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

func addEntry(archive *tar.Writer, header *tar.Header, content io.Reader) error {
	header.Format = tar.FormatPAX // which takes any name, and keeps fractions of a second
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

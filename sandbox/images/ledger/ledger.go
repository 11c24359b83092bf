// Package ledger remembers slow work that a dock does once, such as packing an image or installing
// a package.
//
// The work makes something under a fresh name and returns a record of it. The record is written
// atomically, and only then does the thing count as made. Whatever no record names is a leftover,
// which the ledger's owner removes when it opens. So a kill at any moment damages nothing.
package ledger

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
)

const (
	formatVersion = 1
	suffix        = ".json"
)

type file[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

// A Ledger is a folder of records, one JSON file a key. It is safe for concurrent use, by the one
// process that owns the folder.
type Ledger[T any] struct {
	dir string

	mu      sync.Mutex
	records map[string]T
	running map[string]*job[T]
}

// Open reads the records in dir, which it creates if need be.
func Open[T any](dir string) (*Ledger[T], error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Ledger[T]{dir: dir, records: map[string]T{}, running: map[string]*job[T]{}}
	for _, entry := range entries {
		if key, ok := strings.CutSuffix(entry.Name(), suffix); ok {
			l.records[key], err = read[T](l.path(key))
		} else if strings.HasPrefix(key, ".") && strings.Contains(key, suffix) {
			err = os.Remove(filepath.Join(dir, key)) // a write that was interrupted
		}
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

func read[T any](path string) (T, error) {
	var stored file[T]
	text, err := os.ReadFile(path)
	if err != nil {
		return stored.Record, err
	}
	err = json.Unmarshal(text, &stored)
	switch {
	case stored.Version > formatVersion:
		return stored.Record, fmt.Errorf("%s was written by a newer dock: upgrade this one", path)
	case err != nil || stored.Version != formatVersion:
		return stored.Record, fmt.Errorf("%s is damaged: delete it, and what it records will be made again", path)
	}
	return stored.Record, nil
}

// Records gives a copy of every record, by key.
func (l *Ledger[T]) Records() map[string]T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.records)
}

// Get gives the record under key, if there is one.
func (l *Ledger[T]) Get(key string) (T, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record, ok := l.records[key]
	return record, ok
}

// Put stores a record under key, in place of any that is there.
func (l *Ledger[T]) Put(key string, record T) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.write(key, record); err != nil {
		return err
	}
	l.records[key] = record
	return nil
}

// Forget removes a record, so that its work is done again when it is next needed.
func (l *Ledger[T]) Forget(key string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.records, key)
	return os.Remove(l.path(key))
}

func (l *Ledger[T]) write(key string, record T) error {
	text, err := json.MarshalIndent(file[T]{Version: formatVersion, Record: record}, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(l.path(key), append(text, '\n'), 0o600, renameio.WithTempDir(l.dir))
}

func (l *Ledger[T]) path(key string) string { return filepath.Join(l.dir, key+suffix) }

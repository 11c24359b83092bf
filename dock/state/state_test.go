package state

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sleevedock/internal/database"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "state.db") }

func openDB(t testing.TB, path string) *DB {
	t.Helper()
	db, err := Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// onDisk returns the bytes of the state file and of its journal.
func onDisk(t *testing.T, path string) []byte {
	t.Helper()
	file, err := os.ReadFile(path)
	check(t, err)
	journal, err := os.ReadFile(path + "-wal")
	if !errors.Is(err, os.ErrNotExist) {
		check(t, err)
	}
	return append(file, journal...)
}

func TestStateSurvivesReopening(t *testing.T) {
	ctx, path := t.Context(), newPath(t)
	db := openDB(t, path)
	if engine, err := db.Engine(ctx); engine != "" || err != nil {
		t.Errorf("a new dock's engine is %q, %v", engine, err)
	}
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	wantStacks := []Stack{{"a", []byte("\ufeffname: a\x00\xff"), at, 0, false}, {"b'--", []byte("new"), at, 7, true}}
	wantKeys := []Key{{"token", []byte{0, 1, 255}, at, true}}
	check(t, errors.Join(
		db.SetEngine(ctx, "oci"),
		db.PutStack(ctx, Stack{Name: "b'--", Source: []byte("old"), AppliedAt: at}), db.PutStack(ctx, wantStacks[1]), db.PutStack(ctx, wantStacks[0]),
		db.PutStack(ctx, Stack{Name: "gone", Source: []byte("x"), AppliedAt: at}), db.DeleteStack(ctx, "gone"), db.DeleteStack(ctx, "absent"),
		db.PutKey(ctx, Key{Name: "token", Box: []byte("old"), SetAt: at}), db.PutKey(ctx, wantKeys[0]),
		db.PutKey(ctx, Key{Name: "gone", Box: []byte("x"), SetAt: at}), db.DeleteKey(ctx, "gone"), db.DeleteKey(ctx, "absent"),
		db.Close(),
	))

	db = openDB(t, path)
	if got, err := db.Stacks(ctx); err != nil || !reflect.DeepEqual(got, wantStacks) {
		t.Errorf("stacks: %v, %v", got, err)
	}
	if got, err := db.Keys(ctx); err != nil || !reflect.DeepEqual(got, wantKeys) {
		t.Errorf("keys: %v, %v", got, err)
	}
	if got, err := db.Engine(ctx); err != nil || got != "oci" {
		t.Errorf("engine: %q, %v", got, err)
	}
}

func TestFilesArePrivateWhateverThePath(t *testing.T) {
	t.Chdir(t.TempDir())
	const name = "file:a b?mode=memory&c#d%41'\"\\\n日本\xff.db"
	check(t, os.WriteFile(name, nil, 0o644))
	check(t, openDB(t, name).SetEngine(t.Context(), "oci"))
	entries, err := os.ReadDir(".")
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
		info, err := entry.Info()
		check(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("%q has mode %v", entry.Name(), info.Mode())
		}
	}
	if !slices.Equal(names, []string{name, name + "-shm", name + "-wal"}) {
		t.Errorf("the folder holds %q", names)
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	source := newPath(t)
	_, err := openDB(t, source).writer.Exec(`PRAGMA user_version = 999`)
	check(t, err)
	// A copy of an open file is what a crash leaves: the new version is only in the journal.
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Dir(source))))
	path := filepath.Join(dir, filepath.Base(source))

	before := onDisk(t, path)
	if _, err := Open(path); !errors.Is(err, database.ErrNewerFormat) || !strings.Contains(err.Error(), "format 999") {
		t.Errorf("got %v", err)
	}
	if !bytes.Equal(before, onDisk(t, path)) {
		t.Error("the file was changed")
	}
}

func TestOtherFileIsRefusedUntouched(t *testing.T) {
	path, text := newPath(t), bytes.Repeat([]byte("not a database\n"), 100)
	check(t, os.WriteFile(path, text, 0o600))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "restore it from a backup") {
		t.Errorf("got %v", err)
	}
	if !bytes.Equal(text, onDisk(t, path)) {
		t.Error("the file was changed")
	}
}

func TestMigrationsAreNumberedInOrder(t *testing.T) {
	files, err := migrations.ReadDir("migrations")
	check(t, err)
	for i, file := range files {
		if want := fmt.Sprintf("%03d_", i+1); !strings.HasPrefix(file.Name(), want) {
			t.Errorf("%s should start with %s", file.Name(), want)
		}
	}
}

func TestDisplacedBoxesLeaveTheDisk(t *testing.T) {
	ctx, path := t.Context(), newPath(t)
	db := openDB(t, path)
	// Boxes of mixed sizes, changed at random, make SQLite move rows between pages. With
	// this seed, secure_delete alone leaves one behind.
	random := rand.New(rand.NewPCG(5, 2))
	marks := make(map[string][]byte)
	for i := range 200 {
		name := fmt.Sprint("key", random.IntN(60))
		old := marks[name]
		if old != nil && !bytes.Contains(onDisk(t, path), old) {
			t.Fatalf("step %d: the search cannot find a stored box", i)
		}
		if random.IntN(3) == 0 {
			delete(marks, name)
			check(t, db.DeleteKey(ctx, name))
		} else {
			marks[name] = fmt.Appendf(nil, "<box%03d>", i)
			repeats := []int{10, 25, 60, 150, 1000}[random.IntN(5)]
			check(t, db.PutKey(ctx, Key{Name: name, Box: bytes.Repeat(marks[name], repeats), SetAt: time.Now()}))
		}
		if old != nil && bytes.Contains(onDisk(t, path), old) {
			t.Fatalf("step %d: %s is still on the disk", i, old)
		}
	}
}

func TestBoxThatCannotBeErasedIsReported(t *testing.T) {
	ctx, path := t.Context(), newPath(t)
	db := openDB(t, path)
	box := []byte("<the old box>")
	check(t, db.PutKey(ctx, Key{Name: "token", Box: box, SetAt: time.Now()}))
	_, err := db.writer.Exec(`PRAGMA busy_timeout = 0`)
	check(t, err)
	reader, err := db.readers.Query(`SELECT name FROM keys`)
	check(t, err)
	reader.Next()
	if err := db.DeleteKey(ctx, "token"); !errors.Is(err, ErrNotErased) {
		t.Errorf("got %v", err)
	}
	check(t, reader.Close())
	check(t, db.DeleteKey(ctx, "token"))
	if bytes.Contains(onDisk(t, path), box) {
		t.Error("a second try left the box on the disk")
	}
}

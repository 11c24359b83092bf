package database

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scripts(steps ...string) fs.FS {
	files := fstest.MapFS{}
	for i, step := range steps {
		files[fmt.Sprintf("migrations/%03d.sql", i+1)] = &fstest.MapFile{Data: []byte(step)}
	}
	return files
}

func open(t *testing.T, path string, steps ...string) *File {
	t.Helper()
	f, err := Open(path, scripts(steps...))
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

const first, second = `CREATE TABLE first (n INTEGER);`, `CREATE TABLE second (n INTEGER);`

func TestMigrationsApplyWhollyOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	open(t, path, first)
	if _, err := Open(path, scripts(first, second, `NONSENSE;`)); err == nil {
		t.Fatal("a broken migration passed")
	}
	open(t, path, first) // refused if the format had moved on
	// Either would fail if the table were there already and the step ran again.
	open(t, path, first, second)
	_, err := open(t, path, first, second).Writer.Exec(`INSERT INTO second VALUES (1)`)
	check(t, err)
	if _, err := Open(path, scripts(first)); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("an older release got %v", err)
	}
}

func TestBackupHoldsWhatWasCommitted(t *testing.T) {
	dir := t.TempDir()
	source, target := filepath.Join(dir, "a.db"), filepath.Join(dir, "it's a ?copy#.db")
	live := open(t, source, first)
	_, err := live.Writer.Exec(`INSERT INTO first VALUES (1)`) // still only in the journal
	check(t, err)
	check(t, Transact(t.Context(), live.Writer, func(tx *sql.Tx) error {
		_, err := tx.Exec(`INSERT INTO first VALUES (10)`)
		return errors.Join(err, Backup(t.Context(), source, target))
	}))
	info, err := os.Stat(target)
	check(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("the copy has mode %v", info.Mode())
	}
	if err := Backup(t.Context(), source, target); !errors.Is(err, fs.ErrExist) {
		t.Errorf("copying over a file: %v", err)
	}
	var sum int
	check(t, open(t, target, first).Readers.QueryRow(`SELECT sum(n) FROM first`).Scan(&sum))
	if sum != 1 {
		t.Errorf("the copy's rows add up to %d", sum)
	}
}

func TestFailedBackupLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	source, target := filepath.Join(dir, "a.db"), filepath.Join(dir, "b.db")
	check(t, os.WriteFile(source, []byte("not a database, though long enough to have a header"), 0o600))
	if err := Backup(t.Context(), source, target); err == nil {
		t.Error("text was taken for a database")
	}
	if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the target: %v", err)
	}
}

package state

import (
	"context"
	"database/sql"
	"time"
)

// A Stack is an applied spec, as it was written.
type Stack struct {
	Name        string
	Source      []byte
	AppliedAt   time.Time
	Version     int  // the console's; 0 for a stack that was applied on this machine
	Unscheduled bool // another dock fires its schedule
}

// PutStack stores a stack, in place of any of the same name.
func (db *DB) PutStack(ctx context.Context, s Stack) error {
	_, err := db.writer.ExecContext(ctx, `REPLACE INTO stacks VALUES (?, ?, ?, ?, ?)`, s.Name, s.Source, s.AppliedAt.UnixNano(), s.Version, s.Unscheduled)
	return doing("storing stack "+s.Name, err)
}

// Stacks returns every stack, by name.
func (db *DB) Stacks(ctx context.Context) ([]Stack, error) {
	stacks, err := list(ctx, db.readers, `SELECT name, source, applied_at, version, unscheduled FROM stacks ORDER BY name`, scanStack)
	return stacks, doing("reading the stored stacks", err)
}

// DeleteStack removes a stack. Its events stay, and a missing stack is no error.
func (db *DB) DeleteStack(ctx context.Context, name string) error {
	err := transact(ctx, db.writer, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `REPLACE INTO settings SELECT ?2 || name, iif(version = 0, 'local', 'console') FROM stacks WHERE name = ?1;
			DELETE FROM stacks WHERE name = ?1`, name, removedPrefix)
		return err
	})
	return doing("removing stack "+name, err)
}

// removedPrefix and a name make the setting that says whose the last removed stack of that name was.
const removedPrefix = "removed stack "

// WasLocal reports whether the last removed stack of a name had been applied on this machine.
func (db *DB) WasLocal(ctx context.Context, name string) (bool, error) {
	whose, err := db.setting(ctx, removedPrefix+name)
	return whose == "local", err
}

func scanStack(row *sql.Rows) (s Stack, err error) {
	var appliedAt int64
	err = row.Scan(&s.Name, &s.Source, &appliedAt, &s.Version, &s.Unscheduled)
	s.AppliedAt = time.Unix(0, appliedAt).UTC()
	return s, err
}

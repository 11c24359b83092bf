package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A SpecVersion is a spec's text as someone saved it. It never changes.
type SpecVersion struct {
	Name     string
	Version  int
	Source   string // empty in a list of versions
	Author   string
	ByAPI    bool // it came from a file, not from the editor
	Restores int  // the version that it rolls back to, or 0
	SavedAt  time.Time
}

// A Spec is a stack's newest version, and where the stack runs.
type Spec struct {
	SpecVersion
	Applied int      // the version that its docks get
	Docks   []string // ids, of docks that are not revoked; the schedule belongs to the first
	FiredBy string   // the dock that has the schedule now, if any: the first, or one yet to hand it over
}

const specVersionColumns = `v.spec, v.version, v.author, v.by_api, v.restores, v.saved_at`

func (v *SpecVersion) destinations(more ...any) []any {
	return append([]any{&v.Name, &v.Version, &v.Author, &v.ByAPI, &v.Restores, timeAt(&v.SavedAt)}, more...)
}

// Specs returns every spec, by name.
func (db *DB) Specs(ctx context.Context) ([]Spec, error) {
	all, err := readSpecs(ctx, db.readers, "")
	return all, doing("listing the specs", err)
}

// Spec returns one spec, or [ErrNotFound].
func (db *DB) Spec(ctx context.Context, name string) (Spec, error) {
	found, err := readSpec(ctx, db.readers, name)
	return found, doing("reading a spec", err)
}

func readSpec(ctx context.Context, from querier, name string) (Spec, error) {
	found, err := readSpecs(ctx, from, name)
	if err == nil && (len(found) == 0 || found[0].Name != name) {
		err = ErrNotFound
	}
	if err != nil {
		return Spec{}, err
	}
	return found[0], nil
}

// readSpecs reads the spec of that name or, with none, all.
func readSpecs(ctx context.Context, from querier, name string) ([]Spec, error) {
	rows, err := list(ctx, from, `
		SELECT `+specVersionColumns+`, v.source, s.applied, COALESCE(firing.id, ''), COALESCE(d.id, '')
		FROM specs s
		JOIN spec_versions v ON v.spec = s.name AND v.version = s.newest
		LEFT JOIN docks firing ON firing.id = s.fired_by AND firing.revoked_at = 0
		LEFT JOIN spec_docks p ON p.spec = s.name
		LEFT JOIN docks d ON d.id = p.dock_id AND d.revoked_at = 0
		WHERE $1 IN ('', s.name)
		ORDER BY s.name, p.turn`,
		func(row *sql.Rows) (Spec, error) {
			s := Spec{Docks: []string{""}}
			err := row.Scan(s.destinations(&s.Source, &s.Applied, &s.FiredBy, &s.Docks[0])...)
			return s, err
		}, name)
	var specs []Spec
	for _, row := range rows {
		dock := row.Docks[0]
		if row.Docks = nil; len(specs) == 0 || specs[len(specs)-1].Name != row.Name {
			specs = append(specs, row)
		}
		if last := &specs[len(specs)-1]; dock != "" {
			last.Docks = append(last.Docks, dock)
		}
	}
	return specs, err
}

// SpecVersions returns a spec's versions without their sources, newest first.
func (db *DB) SpecVersions(ctx context.Context, name string) ([]SpecVersion, error) {
	all, err := list(ctx, db.readers, `SELECT `+specVersionColumns+` FROM spec_versions v WHERE v.spec = $1 ORDER BY v.version DESC`,
		func(row *sql.Rows) (v SpecVersion, err error) {
			err = row.Scan(v.destinations()...)
			return v, err
		}, name)
	return all, doing("listing a spec's versions", err)
}

// SpecVersion returns one version of a spec, or [ErrNotFound].
func (db *DB) SpecVersion(ctx context.Context, name string, version int) (SpecVersion, error) {
	found, err := one(ctx, db.readers, `SELECT `+specVersionColumns+`, v.source FROM spec_versions v WHERE v.spec = $1 AND v.version = $2`,
		func(row *sql.Rows) (v SpecVersion, err error) {
			err = row.Scan(v.destinations(&v.Source)...)
			return v, err
		}, name, version)
	return found, doing("reading a spec's version", err)
}

// SaveSpec stores a valid source as the spec's next version, and returns its number. No dock gets
// it before [DB.PlaceSpec]. The base is the version that the author started from, or 0 for a new
// spec; [ErrConflict] means that it is not the newest. Saving the base's own text makes no version.
func (db *DB) SaveSpec(ctx context.Context, v SpecVersion, base int) (version int, err error) {
	err = db.transact(ctx, func(tx *sql.Tx) error {
		newest, err := readSpec(ctx, tx, v.Name)
		switch {
		case err != nil && !errors.Is(err, ErrNotFound):
			return err
		case newest.Version != base:
			return ErrConflict
		case err == nil && newest.Source == v.Source:
			version = base
			return nil
		}
		version, err = one(ctx, tx, `INSERT INTO specs (name, newest) VALUES ($1, 1)
			ON CONFLICT (name) DO UPDATE SET newest = specs.newest + 1 RETURNING newest`, column[int], v.Name)
		if err != nil {
			return err
		}
		return exec(ctx, tx, `INSERT INTO spec_versions (spec, version, source, author, by_api, restores, saved_at)
			VALUES ($1, $2, $3, $4, CASE WHEN $5 THEN 1 ELSE 0 END, $6, $7)`,
			v.Name, version, v.Source, v.Author, v.ByAPI, v.Restores, millis(time.Now()))
	})
	return version, doing("saving a spec", err)
}

// DeleteSpec takes a spec off its docks and forgets its versions. [ErrConflict] means that there
// is a newer version than the one that was seen.
func (db *DB) DeleteSpec(ctx context.Context, name string, seen int) error {
	return doing("deleting a spec", db.transact(ctx, func(tx *sql.Tx) error {
		found, err := readSpec(ctx, tx, name)
		if err != nil {
			return err
		}
		if found.Version != seen {
			return ErrConflict
		}
		if err := exec(ctx, tx, `DELETE FROM spec_docks WHERE spec = $1`, name); err != nil {
			return err
		}
		if err := exec(ctx, tx, `UPDATE specs SET flat = '' WHERE name = $1`, name); err != nil {
			return err
		}
		return exec(ctx, tx, `DELETE FROM spec_versions WHERE spec = $1`, name)
	}))
}

package store

import (
	"context"
	"database/sql"
	"slices"

	"sleevedock/dock/link"
)

// A Placement is a change to where a spec runs. It names only what changes, so that two people
// who each add a dock do not undo each other.
type Placement struct {
	Version     int      // for all of its docks; it must be the newest. 0 keeps the one they have
	Add, Remove []string // docks' ids
	Schedule    string   // the dock that is to fire the schedule, if it is one of the spec's
}

// PlaceSpec changes where a spec runs, and returns it as it then is. [ErrConflict] means that
// there is a newer version than the one to apply, and a [*BreakError] that what is shared does not fit.
func (db *DB) PlaceSpec(ctx context.Context, name string, p Placement) (placed Spec, err error) {
	err = db.transact(ctx, func(tx *sql.Tx) error {
		was, err := readSpec(ctx, tx, name)
		if err != nil {
			return err
		}
		if p.Version != 0 {
			if err := change(ctx, tx, ErrConflict, `UPDATE specs SET applied = newest, flat = '' WHERE name = $1 AND newest = $2`, name, p.Version); err != nil {
				return err
			}
		}
		if err := exec(ctx, tx, `DELETE FROM spec_docks WHERE spec = $1`, name); err != nil {
			return err
		}
		for turn, dock := range p.after(was.Docks) {
			err := exec(ctx, tx, `INSERT INTO spec_docks (spec, dock_id, turn) SELECT $1, id, $2 FROM docks WHERE id = $3
				ON CONFLICT DO NOTHING`, name, turn, dock)
			if err != nil {
				return err
			}
		}
		if p.Version != 0 || len(p.Add) > 0 {
			if err := reflatten(ctx, tx, name); err != nil {
				return err
			}
		}
		placed, err = readSpec(ctx, tx, name)
		return err
	})
	return placed, doing("applying a spec", err)
}

// after returns the docks in their new order. One may be there twice; its first place counts.
func (p Placement) after(docks []string) []string {
	docks = slices.DeleteFunc(slices.Concat(docks, p.Add), func(id string) bool { return slices.Contains(p.Remove, id) })
	if slices.Contains(docks, p.Schedule) {
		return slices.Insert(docks, 0, p.Schedule)
	}
	return docks
}

// scheduleOwner is the dock that the schedule of the row in specs belongs to, or NULL.
const scheduleOwner = `(SELECT p.dock_id FROM spec_docks p JOIN docks d ON d.id = p.dock_id AND d.revoked_at = 0
	WHERE p.spec = specs.name ORDER BY p.turn LIMIT 1)`

// DesiredStacks returns what a dock is to run, flattened. Call it only to tell that dock: it records which
// schedules the dock was given, and no other gets those until [DB.ReleaseSchedules] or a revocation.
// A dock that is cut off goes on firing, so anything sooner would run a task twice.
func (db *DB) DesiredStacks(ctx context.Context, dockID string) (stacks []link.Stack, err error) {
	err = db.transact(ctx, func(tx *sql.Tx) error {
		err := exec(ctx, tx, `UPDATE specs SET fired_by = $1
			WHERE `+scheduleOwner+` = $1 AND fired_by NOT IN (SELECT id FROM docks WHERE revoked_at = 0)`, dockID)
		if err != nil {
			return err
		}
		stacks, err = list(ctx, tx, `
			SELECT specs.name, v.version, COALESCE(NULLIF(specs.flat, ''), v.source), COALESCE(specs.fired_by = $1 AND `+scheduleOwner+` = $1, FALSE)
			FROM specs
			JOIN spec_docks here ON here.spec = specs.name AND here.dock_id = $1
			JOIN spec_versions v ON v.spec = specs.name AND v.version = specs.applied
			ORDER BY specs.name`,
			func(row *sql.Rows) (s link.Stack, err error) {
				err = row.Scan(&s.Name, &s.Version, &s.Source, &s.Schedule)
				return s, err
			}, dockID)
		return err
	})
	return stacks, doing("reading a dock's stacks", err)
}

// ReleaseSchedules takes back the schedules that have moved away from a dock and that, by the
// status it has just sent, it no longer fires. If it reports any, other docks have news.
func (db *DB) ReleaseSchedules(ctx context.Context, dockID string, status link.Status) (released bool, err error) {
	const moved = `fired_by = $1 AND COALESCE(` + scheduleOwner + `, '') <> $1`
	names, err := list(ctx, db.readers, `SELECT name FROM specs WHERE `+moved, column[string], dockID)
	for _, name := range names {
		fires := func(stack link.StackStatus) bool {
			return stack.Name == name && !stack.NextRun.IsZero() && !stack.Local
		}
		if err == nil && !slices.ContainsFunc(status.Stacks, fires) {
			released, err = true, exec(ctx, db.writer, `UPDATE specs SET fired_by = '' WHERE `+moved+` AND name = $2`, dockID, name)
		}
	}
	return released, doing("handing over schedules", err)
}

package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"sleevedock/dock/advisory"
)

// AdvisoryReport returns the report on a tree of packages, which is zero if there is none.
func (db *DB) AdvisoryReport(ctx context.Context, tree string) (report advisory.Report, err error) {
	var stored []byte
	err = db.readers.QueryRowContext(ctx, `SELECT report FROM advisory_reports WHERE tree = ?`, tree).Scan(&stored)
	if errors.Is(err, sql.ErrNoRows) {
		return report, nil
	}
	if err == nil {
		err = json.Unmarshal(stored, &report)
	}
	return report, doing("reading the stored advisories", err)
}

// PutAdvisoryReport stores a report, and drops those that nothing has needed for 30 days.
func (db *DB) PutAdvisoryReport(ctx context.Context, tree string, report advisory.Report) error {
	return doing("storing advisories", transact(ctx, db.writer, func(tx *sql.Tx) error {
		stored, err := json.Marshal(report)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `REPLACE INTO advisory_reports VALUES (?, ?, unixepoch())`, tree, stored); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM advisory_reports WHERE stored_at < unixepoch('now', '-30 days') AND tree NOT IN (SELECT tree FROM started_trees)`)
		return err
	}))
}

// StartedTrees lists the trees of packages that a server has started on.
func (db *DB) StartedTrees(ctx context.Context, stack, server string) ([]string, error) {
	trees, err := list(ctx, db.readers, `SELECT tree FROM started_trees WHERE stack = ? AND server = ?`, func(rows *sql.Rows) (tree string, err error) {
		err = rows.Scan(&tree)
		return tree, err
	}, stack, server)
	return trees, doing("reading what "+server+" has started on", err)
}

// SetStartedTrees replaces that list, unless the stack is gone.
func (db *DB) SetStartedTrees(ctx context.Context, stack, server string, trees []string) error {
	return doing("recording what "+server+" starts on", transact(ctx, db.writer, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM started_trees WHERE stack = ? AND server = ?`, stack, server); err != nil {
			return err
		}
		for _, tree := range trees {
			if _, err := tx.ExecContext(ctx, `REPLACE INTO started_trees SELECT name, ?, ? FROM stacks WHERE name = ?`, server, tree, stack); err != nil {
				return err
			}
		}
		return nil
	}))
}

package store

import (
	"context"
	"database/sql"
	"strings"

	"sleevedock/console/flat"
	"sleevedock/dock/spec"
)

// A BreakError means that a change was not made, as docks would then be sent a spec that is not valid.
type BreakError struct {
	Spec    string
	Problem spec.Problem
}

func (e *BreakError) Error() string {
	return "it would break the spec " + e.Spec + ": " + e.Problem.String()
}

// Shares returns all that is shared, by name and with the organization's first.
func (db *DB) Shares(ctx context.Context) (flat.Shares, error) {
	shares, err := readShares(ctx, db.readers)
	return shares, doing("reading what is shared", err)
}

func readShares(ctx context.Context, from querier) (shares flat.Shares, err error) {
	cards, err := list(ctx, from, selectServers+`WHERE roles <> '' ORDER BY lower(name), project`, scanServer)
	if err != nil {
		return shares, err
	}
	for _, card := range cards {
		shares.Servers = append(shares.Servers, flat.Server{Rule: *card.Sharing, Name: card.Name, Entry: card.Entry})
	}
	shares.Variables, err = list(ctx, from, `SELECT project, name, roles, is_on, value, key_name, servers FROM variables ORDER BY name, project`,
		func(row *sql.Rows) (v flat.Variable, err error) {
			var roles, servers string
			err = row.Scan(&v.Project, &v.Name, &roles, &v.On, &v.Value, &v.Key, &servers)
			v.Roles, v.Servers = strings.Fields(roles), strings.Fields(servers)
			return v, err
		})
	if err != nil {
		return shares, err
	}
	shares.NoOwnServers, err = one(ctx, from, `SELECT own_servers = 0 FROM organization`, column[bool])
	return shares, err
}

// SetVariable adds a variable, or replaces the one of its project and name.
func (db *DB) SetVariable(ctx context.Context, v flat.Variable) error {
	return doing("sharing a variable", db.reshare(ctx, func(tx *sql.Tx) error {
		return exec(ctx, tx, `INSERT INTO variables (project, name, roles, is_on, value, key_name, servers)
			VALUES ($1, $2, $3, CASE WHEN $4 THEN 1 ELSE 0 END, $5, $6, $7)
			ON CONFLICT (project, name) DO UPDATE SET roles = excluded.roles, is_on = excluded.is_on,
				value = excluded.value, key_name = excluded.key_name, servers = excluded.servers`,
			v.Project, v.Name, strings.Join(v.Roles, " "), v.On, v.Value, v.Key, strings.Join(v.Servers, " "))
	}))
}

// RemoveVariable deletes a variable, or returns [ErrNotFound].
func (db *DB) RemoveVariable(ctx context.Context, project, name string) error {
	return doing("removing a variable", db.reshare(ctx, func(tx *sql.Tx) error {
		return change(ctx, tx, ErrNotFound, `DELETE FROM variables WHERE project = $1 AND name = $2`, project, name)
	}))
}

// SetOwnServersAllowed says whether a spec's ownServers reaches its docks. At first it does.
func (db *DB) SetOwnServersAllowed(ctx context.Context, allowed bool) error {
	return doing("switching own servers", db.reshare(ctx, func(tx *sql.Tx) error {
		return exec(ctx, tx, `UPDATE organization SET own_servers = CASE WHEN $1 THEN 1 ELSE 0 END`, allowed)
	}))
}

// reshare commits a change together with every spec that runs on a dock, flattened anew, or returns
// a [*BreakError]. So no two changes can each be valid alone and break a spec between them.
func (db *DB) reshare(ctx context.Context, work func(*sql.Tx) error) error {
	return db.transact(ctx, func(tx *sql.Tx) error {
		if err := work(tx); err != nil {
			return err
		}
		return reflatten(ctx, tx, "")
	})
}

// reflatten stores what docks get of the spec of that name or, with none, of all.
func reflatten(ctx context.Context, tx *sql.Tx, name string) error {
	shares, err := readShares(ctx, tx)
	if err != nil {
		return err
	}
	running, err := list(ctx, tx, `SELECT v.spec, v.source FROM specs
		JOIN spec_versions v ON v.spec = specs.name AND v.version = specs.applied
		WHERE $1 IN ('', specs.name) AND `+scheduleOwner+` IS NOT NULL ORDER BY specs.name`,
		func(row *sql.Rows) (v SpecVersion, err error) {
			err = row.Scan(&v.Name, &v.Source)
			return v, err
		}, name)
	if err != nil {
		return err
	}
	for _, v := range running {
		result, problems := flat.Flatten(v.Name, v.Source, shares)
		if result != nil {
			if err := exec(ctx, tx, `UPDATE specs SET flat = $1 WHERE name = $2 AND flat <> $1`, result.Source, v.Name); err != nil {
				return err
			}
			continue
		}
		// One that an earlier release took, and this one refuses, stays as it is and blocks nobody.
		if own, _ := spec.Parse(v.Name+".yaml", []byte(v.Source)); own != nil {
			return &BreakError{v.Name, problems[len(problems)-1]}
		}
	}
	return nil
}

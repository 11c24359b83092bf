package store

import (
	"errors"
	"path/filepath"
	"testing"

	"sleevedock/dock/link"
	"sleevedock/sealing"
)

func TestWhenAPairingCodeStopsWorking(t *testing.T) {
	for statement, works := range map[string]bool{
		`UPDATE pairing_codes SET expires_at = expires_at - 9 * 60000`:  true,
		`UPDATE pairing_codes SET expires_at = expires_at - 10 * 60000`: false,
		`UPDATE members SET role = role - 1`:                            false,
		`DELETE FROM members`:                                           false,
	} {
		t.Run(statement, func(t *testing.T) {
			ctx := t.Context()
			db, err := Open(filepath.Join(t.TempDir(), "console.db"))
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			added := exec(ctx, db.writer, `INSERT INTO members VALUES ('m', 'Owner', 'owner@example.com', $1, '', 0, 0)`, Owner)
			pairing, made := db.NewPairing(ctx, Member{ID: "m"})
			stored, read := one(ctx, db.readers, `SELECT digest FROM pairing_codes`, column[string])
			if err := errors.Join(added, made, read, exec(ctx, db.writer, statement)); err != nil {
				t.Fatal(err)
			}
			if stored == pairing.Text {
				t.Error("the code is stored as it is")
			}
			_, err = db.PairDock(ctx, link.PairingCode(pairing.Text), sealing.PublicKey{1}, "attic")
			if works && err != nil || !works && !errors.Is(err, ErrNotFound) {
				t.Errorf("pairing gave %v", err)
			}
		})
	}
}

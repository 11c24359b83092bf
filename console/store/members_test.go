package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A team is a store with one owner.
type team struct {
	*DB
	t     *testing.T
	path  string
	owner Member
}

func newTeam(t *testing.T) *team {
	tm := &team{t: t, path: filepath.Join(t.TempDir(), "console.db")}
	var err error
	tm.DB, err = Open(tm.path)
	tm.want(err, nil)
	t.Cleanup(func() { tm.want(tm.Close(), nil) })
	tm.owner = tm.join("owner@example.com", Owner)
	return tm
}

func (tm *team) want(err, wanted error) {
	tm.t.Helper()
	if !errors.Is(err, wanted) {
		tm.t.Fatalf("got %v, want %v", err, wanted)
	}
}

func (tm *team) link(link Link, err error) string {
	tm.t.Helper()
	return tm.secret(link.Token, err)
}

func (tm *team) secret(token string, err error) string {
	tm.t.Helper()
	tm.want(err, nil)
	return token
}

func (tm *team) join(email string, role Role) Member {
	ctx := tm.t.Context()
	member, err := tm.UseLink(ctx, tm.link(tm.Invite(ctx, CommandLine, email, role)), Signup{Name: email, Password: "unset"})
	tm.want(err, nil)
	return member
}

func errorOf[T any](_ T, err error) error { return err }

func TestALinkUsedAtOnceByManyMakesOneMember(t *testing.T) {
	tm, ctx := newTeam(t), t.Context()
	token := tm.link(tm.Invite(ctx, tm.owner, "new@example.com", Viewer))
	var joined atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if _, err := tm.UseLink(ctx, token, Signup{Name: "New"}); err == nil {
				joined.Add(1)
			} else if !errors.Is(err, ErrNotFound) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if joined.Load() != 1 {
		t.Errorf("%d joined", joined.Load())
	}
}

func TestLinksAndSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tm, ctx := newTeam(t), t.Context()
		session := tm.secret(tm.NewSession(ctx, tm.owner))
		other := tm.join("other@example.com", Viewer)
		start := time.Now()
		for _, link := range []struct {
			token    string
			lifetime time.Duration
		}{
			{tm.link(tm.OwnerLink(ctx)), time.Hour},
			{tm.link(tm.ResetPassword(ctx, tm.owner, other.Email)), 24 * time.Hour},
			{tm.link(tm.Invite(ctx, tm.owner, "new@example.com", Viewer)), 7 * 24 * time.Hour},
		} {
			time.Sleep(time.Until(start.Add(link.lifetime - time.Second)))
			tm.want(errorOf(tm.Link(ctx, link.token)), nil)
			time.Sleep(time.Second)
			tm.want(errorOf(tm.Link(ctx, link.token)), ErrNotFound)
			tm.want(errorOf(tm.UseLink(ctx, link.token, Signup{})), ErrNotFound)
		}
		tm.want(errorOf(tm.MemberForSession(ctx, session)), nil)
		time.Sleep(time.Until(start.Add(SessionLifetime)))
		tm.want(errorOf(tm.MemberForSession(ctx, session)), ErrNotFound)
	})
}

func TestOwnersCannotAllLeaveAtOnce(t *testing.T) {
	tm, ctx := newTeam(t), t.Context()
	second := tm.join("second@example.com", Owner)
	results := make(chan error, 2)
	go func() { results <- tm.SetRole(ctx, tm.owner.ID, Viewer) }()
	go func() { results <- tm.RemoveMember(ctx, second.ID) }()
	a, b := <-results, <-results
	if (a == nil) == (b == nil) || !errors.Is(errors.Join(a, b), ErrLastOwner) {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestAFormerOwnerKeepsNoWayBack(t *testing.T) {
	for name, shutOut := range map[string]func(*team) error{
		"demoted": func(tm *team) error { return tm.SetRole(tm.t.Context(), tm.owner.ID, Architect) },
		"removed": func(tm *team) error { return tm.RemoveMember(tm.t.Context(), tm.owner.ID) },
		"reset":   func(tm *team) error { return errorOf(tm.ResetPassword(tm.t.Context(), CommandLine, tm.owner.Email)) },
	} {
		t.Run(name, func(t *testing.T) {
			tm, ctx := newTeam(t), t.Context()
			tokens := []string{tm.link(tm.OwnerLink(ctx)), tm.link(tm.Invite(ctx, tm.owner, "friend@example.com", Owner))}
			second := tm.join("second@example.com", Owner)
			tokens = append(tokens, tm.link(tm.ResetPassword(ctx, tm.owner, second.Email)))
			tm.want(shutOut(tm), nil)
			for _, token := range tokens {
				tm.want(errorOf(tm.Link(ctx, token)), ErrNotFound)
			}
			// tm.owner is now what a request under way would hold.
			tm.want(errorOf(tm.Invite(ctx, tm.owner, "friend@example.com", Owner)), ErrNotFound)
			tm.want(errorOf(tm.ResetPassword(ctx, tm.owner, second.Email)), ErrNotFound)
			tm.want(errorOf(tm.NewAPIKey(ctx, tm.owner, "late", false)), ErrNotFound)
			tm.want(errorOf(tm.SetPassword(ctx, tm.owner, "late")), ErrNotFound)
		})
	}
}

func TestASignInUnderWayDoesNotOutlastAReset(t *testing.T) {
	tm, ctx := newTeam(t), t.Context()
	tm.link(tm.ResetPassword(ctx, CommandLine, " Owner@Example.com "))
	tm.want(errorOf(tm.NewSession(ctx, tm.owner)), ErrNotFound)
	tm.want(errorOf(tm.CheckPassword(ctx, tm.owner.Email, "")), ErrWrongPassword)
}

func TestNoSecretIsStored(t *testing.T) {
	tm, ctx := newTeam(t), t.Context()
	hash, err := HashPassword(ctx, "caf\u00e9 in the morning")
	tm.want(err, nil)
	owner, err := tm.SetPassword(ctx, tm.owner, hash)
	tm.want(err, nil)
	tm.want(errorOf(tm.CheckPassword(ctx, owner.Email, "cafe\u0301 in the morning")), nil)
	tm.want(errorOf(tm.CheckPassword(ctx, owner.Email, "cafe in the morning")), ErrWrongPassword)
	if costs := fmt.Sprintf("$m=%d,t=%d,p=%d$", hashKiB, hashPasses, hashLanes); !strings.Contains(string(hash), costs) {
		t.Errorf("%s does not name its costs, %s", hash, costs)
	}
	secrets := []string{
		tm.secret(tm.NewSession(ctx, owner)), tm.secret(tm.NewBrowser(ctx, owner)), tm.secret(tm.NewAPIKey(ctx, owner, "ci", false)),
		tm.link(tm.OwnerLink(ctx)), tm.link(tm.Invite(ctx, owner, "new@example.com", Viewer)),
	}
	file, err := os.ReadFile(tm.path)
	tm.want(err, nil)
	journal, err := os.ReadFile(tm.path + "-wal")
	tm.want(err, nil)
	file = append(file, journal...)
	for i, secret := range secrets {
		if bytes.Contains(file, []byte(secret)) || !bytes.Contains(file, []byte(digest(secret))) {
			t.Errorf("secret %d is not stored as only its digest", i)
		}
	}
	if bytes.Contains(file, []byte("in the morning")) {
		t.Error("the password is stored")
	}
}

func TestAnAPIKeyFollowsItsMember(t *testing.T) {
	tm, ctx := newTeam(t), t.Context()
	member := tm.join("architect@example.com", Architect)
	full, reading := tm.secret(tm.NewAPIKey(ctx, member, "full", false)), tm.secret(tm.NewAPIKey(ctx, member, "reading", true))
	tm.want(errorOf(tm.NewAPIKey(ctx, member, "full", true)), ErrConflict)
	for _, role := range []Role{Architect, Owner, Viewer} {
		tm.want(tm.SetRole(ctx, member.ID, role), nil)
		if got, err := tm.MemberForAPIKey(ctx, full); err != nil || got.Role != role || got.APIKey != "full" {
			t.Errorf("as %v: %+v, %v", role, got, err)
		}
		if got, err := tm.MemberForAPIKey(ctx, reading); err != nil || got.Role != Viewer {
			t.Errorf("read-only as %v: %+v, %v", role, got, err)
		}
	}
	keys, err := tm.APIKeys(ctx, member)
	tm.want(err, nil)
	tm.want(errorOf(tm.RevokeAPIKey(ctx, tm.owner, keys[0].ID)), ErrNotFound)
	tm.want(tm.RemoveMember(ctx, member.ID), nil)
	tm.want(errorOf(tm.MemberForAPIKey(ctx, full)), ErrNotFound)
}

func TestMigrationsAreNumberedInOrder(t *testing.T) {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		t.Fatal(err)
	}
	for i, file := range files {
		if want := fmt.Sprintf("%03d_", i+1); !strings.HasPrefix(file.Name(), want) {
			t.Errorf("%s should start with %s", file.Name(), want)
		}
	}
}

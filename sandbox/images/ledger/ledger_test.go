package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

func open(t *testing.T, dir string) *Ledger[string] {
	t.Helper()
	l, err := Open[string](dir)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func made(record string, err error) Work[string] {
	return func(context.Context, func(string)) (string, error) { return record, err }
}

func TestOnlySuccessIsRemembered(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	l := open(t, dir)
	if _, err := l.Once(t.Context(), "key", nil, made("half", broken)); !errors.Is(err, broken) {
		t.Fatal(err)
	}
	for _, step := range []struct {
		ledger func() *Ledger[string]
		offer  string
	}{
		{func() *Ledger[string] { return l }, "first"},
		{func() *Ledger[string] { return l }, "second"},
		{func() *Ledger[string] { return open(t, dir) }, "third"},
	} {
		if got, err := step.ledger().Once(t.Context(), "key", nil, made(step.offer, nil)); got != "first" {
			t.Errorf("offered %s, got %q, %v", step.offer, got, err)
		}
	}
}

func TestWorkOutlivesTheCallerThatStartedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, finish := open(t, t.TempDir()), make(chan struct{})
		first, giveUp := context.WithCancel(t.Context())
		go func() {
			_, err := l.Once(first, "key", nil, func(ctx context.Context, progress func(string)) (string, error) {
				progress("working")
				<-finish
				return "shared", ctx.Err()
			})
			if !errors.Is(err, context.Canceled) {
				t.Errorf("the first caller got %v", err)
			}
		}()
		synctest.Wait()
		got, err := l.Once(t.Context(), "key", func(string) {
			giveUp()
			synctest.Wait()
			close(finish)
		}, made("own", nil))
		if got != "shared" || err != nil {
			t.Errorf("the second caller got %q, %v", got, err)
		}
	})
}

func TestAbandonedWorkEndsBeforeItIsDoneAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, cleanedUp, results := open(t, t.TempDir()), make(chan struct{}), make(chan string, 2)
		call := func(ctx context.Context, work Work[string]) {
			record, _ := l.Once(ctx, "key", nil, work)
			results <- record
		}
		first, giveUp := context.WithCancel(t.Context())
		go call(first, func(ctx context.Context, _ func(string)) (string, error) {
			<-ctx.Done()
			<-cleanedUp
			return "", ctx.Err()
		})
		giveUp()
		synctest.Wait()
		go call(t.Context(), made("again", nil))
		synctest.Wait()
		if len(results) > 0 {
			t.Error("a caller returned while the abandoned work still ran")
		}
		close(cleanedUp)
		if got := <-results + <-results; got != "again" {
			t.Errorf("got %q", got)
		}
	})
}

func TestUnreadableRecordsNameTheRemedy(t *testing.T) {
	for text, want := range map[string]string{`{"version": 2, "record": {}}`: "upgrade", `{"vers`: "delete it"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "key.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open[string](dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

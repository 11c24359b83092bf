package members

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

const victim = "owner@example.com"

func TestOneAddressCannotLockAnAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, guessed := newGuessLimits(), 0
		for second := range 3600 {
			if g.take(g.stranger(victim, fmt.Sprintf("2001:db8::%x", second))) == 0 {
				guessed++
			}
			own := g.stranger(victim, "192.0.2.1")
			if wait := g.take(own); wait > 0 {
				t.Fatalf("after %d s the member must wait %v", second, wait)
			}
			g.giveBack(own)
			time.Sleep(time.Second)
		}
		if guessed != 5+29 {
			t.Errorf("one subscriber made %d guesses in an hour", guessed)
		}
	})
}

func TestLimitsEndAndAreForgotten(t *testing.T) {
	for name, c := range map[string]struct {
		guess func(*guessLimits, int) []tally
		want  int
	}{
		"many addresses": {func(g *guessLimits, i int) []tally { return g.stranger(victim, fmt.Sprint("192.0.2.", i)) }, 30},
		"many accounts":  {func(g *guessLimits, i int) []tally { return g.stranger(fmt.Sprint(i, victim), "192.0.2.1") }, 20},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, guessed := newGuessLimits(), 0
			for i := range 200 {
				if g.take(c.guess(g, i)) == 0 {
					guessed++
				}
			}
			if guessed != c.want {
				t.Errorf("%s: %d guesses, want %d", name, guessed, c.want)
			}
			if g.take(g.member("id")) > 0 {
				t.Errorf("%s: a familiar browser must wait", name)
			}
			time.Sleep(g.take(c.guess(g, 200)))
			if wait := g.take(c.guess(g, 200)); wait > 0 {
				t.Errorf("%s: the wait was followed by another of %v", name, wait)
			}
			time.Sleep(time.Hour)
			g.take(c.guess(g, 0))
			if kept := len(g.address.clearAt) + len(g.account.clearAt) + len(g.both.clearAt); kept != 3 {
				t.Errorf("%s: %d tallies are kept for one guess", name, kept)
			}
		})
	}
}

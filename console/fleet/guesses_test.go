package fleet

import (
	"fmt"
	"testing"
	"time"
)

func TestGuessesHoldUpOnlyTheirOwnAddress(t *testing.T) {
	var g guesses
	now := time.Now()
	for i := range guessesEach {
		if !g.take(fmt.Sprintf("[2001:db8::%d]:1", i), now) || !g.take(fmt.Sprintf("192.0.2.1:%d", i), now) {
			t.Fatalf("guess %d was refused", i)
		}
	}
	for from, want := range map[string]bool{
		"192.0.2.1:99": false, "[::ffff:192.0.2.1]:1": false, "[2001:db8::ffff]:1": false,
		"192.0.2.2:1": true, "[2001:db8:0:1::1]:1": true,
	} {
		if got := g.take(from, now); got != want {
			t.Errorf("%s may guess: %t", from, got)
		}
	}
	for i := range 2 * countedOrigins {
		g.take(fmt.Sprintf("[2001:db8:1:%x::]:1", i), now)
	}
	if len(g.made) > countedOrigins || !g.take("192.0.2.3:1", now) || g.take("192.0.2.1:1", now) {
		t.Errorf("a crowd changed who may guess, or all %d were counted", len(g.made))
	}
	if !g.take("192.0.2.1:1", now.Add(guessPeriod)) {
		t.Error("the limit outlasted its period")
	}
}

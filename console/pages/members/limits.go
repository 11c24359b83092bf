package members

import (
	"crypto/sha256"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// maxTallies bounds each limit's memory. A full one makes newcomers wait.
const maxTallies = 100_000

// guessLimits slow the guessing of passwords without letting a stranger lock a member out.
// One address runs out of guesses long before the account does. Many addresses together can
// use up the account's, but a browser that the member has signed in with has guesses of its own.
// A refused guess costs nothing, so a wait never grows.
type guessLimits struct {
	mu                               sync.Mutex
	address, account, both, familiar limit
}

func newGuessLimits() *guessLimits {
	return &guessLimits{
		address:  limit{burst: 20, every: 30 * time.Second},
		account:  limit{burst: 30, every: 20 * time.Second},
		both:     limit{burst: 5, every: 2 * time.Minute},
		familiar: limit{burst: 10, every: time.Minute},
	}
}

// A limit allows each key a burst of wrong guesses, and forgives them one at a time.
type limit struct {
	burst   int
	every   time.Duration
	clearAt map[tallyKey]time.Time // when all of a key's guesses are forgiven
	sweptAt time.Time
}

type tallyKey [sha256.Size]byte

// A tally is one key's count under one limit.
type tally struct {
	*limit
	key tallyKey
}

func (l *limit) of(key string) tally { return tally{l, sha256.Sum256([]byte(key))} }

// stranger names the tallies of a guess from an unknown browser, whether or not the account exists.
func (g *guessLimits) stranger(email, ip string) []tally {
	from := network(ip)
	return []tally{g.address.of(from), g.account.of(email), g.both.of(from + " " + email)}
}

// member names the tally of a guess from someone who has been signed in as that member.
func (g *guessLimits) member(id string) []tally { return []tally{g.familiar.of(id)} }

// network counts an IPv6 subscriber, who has a whole /64, as one address.
func network(ip string) string {
	address, err := netip.ParseAddr(ip)
	if err != nil || address.Unmap().Is4() {
		return address.Unmap().String()
	}
	return netip.PrefixFrom(address, 64).Masked().String()
}

// take counts a guess before it is checked, so that guesses made together cannot overrun a
// limit. If one is reached, it counts nothing and says how long to wait.
func (g *guessLimits) take(tallies []tally) (wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	for _, t := range tallies {
		t.sweep(now)
		wait = max(wait, t.wait(now))
	}
	if wait > 0 {
		return wait
	}
	for _, t := range tallies {
		t.clearAt[t.key] = now.Add(t.owed(now) + t.every)
	}
	return 0
}

// giveBack uncounts a guess that was right.
func (g *guessLimits) giveBack(tallies []tally) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, t := range tallies {
		t.clearAt[t.key] = t.clearAt[t.key].Add(-t.every)
	}
}

func (t tally) owed(now time.Time) time.Duration { return max(0, t.clearAt[t.key].Sub(now)) }

func (t tally) wait(now time.Time) time.Duration {
	if _, known := t.clearAt[t.key]; !known && len(t.clearAt) >= maxTallies {
		return t.every
	}
	return t.owed(now) - time.Duration(t.burst-1)*t.every
}

func (l *limit) sweep(now time.Time) {
	if l.clearAt == nil {
		l.clearAt = map[tallyKey]time.Time{}
	}
	if now.Sub(l.sweptAt) >= l.every {
		l.sweptAt = now
		maps.DeleteFunc(l.clearAt, func(_ tallyKey, clearAt time.Time) bool { return !clearAt.After(now) })
	}
}

package fleet

import (
	"net/netip"
	"sync"
	"time"
)

// Each address may try 10 wrong codes a minute, and at most 10,000 addresses are counted. So in
// a code's ten minutes, which touch 11 periods, those addresses make at most
// 11 × 10 × 10,000 ≈ 2^20 guesses. With store.OpenPairings (under 2^7) codes of 60 bits open,
// their chance is 2^(20+7-60) = 2^-33.
//
// There is no limit on all addresses together, and addresses past the 10,000 are let through,
// because either would let a stranger stop everyone from pairing. Each guess then still costs a
// handshake: even at 2^17 a second, ten minutes hold 2^27 guesses, and the chance is 2^-26.
// A stranger can hold up only their own address, until a minute after they stop.
const (
	guessesEach    = 10
	guessPeriod    = time.Minute
	countedOrigins = 10_000
)

// guesses counts wrong pairing codes by where they came from. The zero value is ready.
type guesses struct {
	mu    sync.Mutex
	since time.Time
	made  map[netip.Addr]int
}

// take counts a guess before it is checked, so that many at once cannot pass the limit.
func (g *guesses) take(from string, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now.Sub(g.since) >= guessPeriod {
		g.since, g.made = now, map[netip.Addr]int{}
	}
	origin := originOf(from)
	made, counted := g.made[origin]
	if made >= guessesEach {
		return false
	}
	if counted || len(g.made) < countedOrigins {
		g.made[origin]++
	}
	return true
}

// refund takes back a guess that was not wrong.
func (g *guesses) refund(from string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if origin := originOf(from); g.made[origin] > 0 {
		g.made[origin]--
	}
}

// originOf treats an IPv6 /64 as one address, since one machine commonly has them all.
func originOf(remote string) netip.Addr {
	peer, _ := netip.ParseAddrPort(remote) // peers with no address share the zero one
	address := peer.Addr().Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

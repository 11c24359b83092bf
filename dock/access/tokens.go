package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/gateway"
	"sleevedock/dock/state"
)

const (
	// tokenPrefix lets secret scanners find a token that was committed.
	tokenPrefix = "dock_tok_"
	longestLife = 10 * 365 * 24 * time.Hour
	// listedFor is how long after its expiry a token is still listed, to explain a refusal.
	listedFor = 30 * 24 * time.Hour
)

var (
	tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,47}$`)
	tokenText = regexp.MustCompile(tokenPrefix + `[A-Z2-7]{26}`)

	errRevoked = &api.Error{Message: "the token was revoked"}
	errExpired = &api.Error{Message: "the token has expired"}
	errGone    = &api.Error{Message: "the stack was stopped"}
)

// HoldsToken reports whether text has a token in it, and so must not be printed or passed on.
func HoldsToken(text string) bool { return tokenText.MatchString(text) }

// A Pass is a token while the dock runs, or the socket's standing access to a stack.
type Pass struct {
	api.Token
	Grant gateway.Grant

	end      context.CancelCauseFunc
	requests atomic.Int32 // under way
}

func newPass(token api.Token, caller, id string) *Pass {
	alive, end := context.WithCancelCause(context.Background())
	return &Pass{Token: token, end: end, Grant: gateway.Grant{Stack: token.Stack, Caller: caller, ID: id, Builtins: token.Builtins, Alive: alive}}
}

// expired goes by the wall clock, which unlike a timer runs on while the machine sleeps.
func (p *Pass) expired() bool { return !time.Now().Before(p.ExpiresAt) }

type digest = [sha256.Size]byte

// Tokens holds a dock's tokens, by their hashes. Check and Local may be called at
// any time; the caller orders the changes among themselves, and with its stacks' removal.
type Tokens struct {
	db *state.DB

	mu     sync.RWMutex
	passes map[digest]*Pass
	local  map[string]*Pass
}

// OpenTokens loads the stored tokens.
func OpenTokens(ctx context.Context, db *state.DB) (*Tokens, error) {
	if err := db.ExpireTokens(ctx, time.Now().Add(-listedFor)); err != nil {
		return nil, err
	}
	stored, err := db.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	t := &Tokens{db: db, passes: map[digest]*Pass{}, local: map[string]*Pass{}}
	for _, token := range stored {
		t.add(token)
	}
	return t, nil
}

func (t *Tokens) add(stored state.Token) *Pass {
	var hash digest
	copy(hash[:], stored.Hash)
	pass := newPass(api.Token{
		Stack: stored.Stack, Name: stored.Name, Builtins: stored.Builtins, Ask: stored.Ask,
		CreatedAt: stored.CreatedAt, ExpiresAt: stored.ExpiresAt,
	}, "token:"+stored.Name, hex.EncodeToString(hash[:12]))
	expiry := time.AfterFunc(time.Until(stored.ExpiresAt), func() { pass.end(errExpired) })
	context.AfterFunc(pass.Grant.Alive, func() { expiry.Stop() })
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passes[hash] = pass
	return pass
}

// Check returns the pass of a token that opens this stack, or with "" the metrics; else nil.
// The lookup is by hash, so its timing says nothing of any token.
func (t *Tokens) Check(secret, stack string) *Pass {
	hash := sha256.Sum256([]byte(secret))
	t.mu.RLock()
	pass := t.passes[hash]
	t.mu.RUnlock()
	switch {
	case pass == nil || pass.Stack != stack || pass.Grant.Alive.Err() != nil:
		return nil
	case pass.expired():
		pass.end(errExpired)
		return nil
	}
	return pass
}

// Local returns the pass with which the socket's users reach a stack that exists.
func (t *Tokens) Local(stack string) *Pass {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.local[stack] == nil {
		t.local[stack] = newPass(api.Token{Stack: stack, Builtins: true}, "stdio", rand.Text())
	}
	return t.local[stack]
}

// Issue stores a new token. It may take the name of one that has expired.
func (t *Tokens) Issue(ctx context.Context, request api.TokenRequest) (api.IssuedToken, error) {
	request.Name = cmp.Or(request.Name, strings.ToLower(rand.Text()[:8]))
	if err := t.checkRequest(request); err != nil {
		return api.IssuedToken{}, err
	}
	secret, now := tokenPrefix+rand.Text(), time.Now().UTC()
	hash := sha256.Sum256([]byte(secret))
	stored := state.Token{
		Hash: hash[:], Stack: request.Stack, Name: request.Name, Builtins: request.Builtins, Ask: request.Ask,
		CreatedAt: now, ExpiresAt: now.Add(request.Lifetime),
	}
	if err := t.db.PutToken(ctx, stored); err != nil {
		return api.IssuedToken{}, err
	}
	for _, old := range t.take(named(request.Stack, request.Name)) {
		old.end(errExpired)
	}
	return api.IssuedToken{Token: t.add(stored).Token, Secret: secret}, nil
}

func (t *Tokens) checkRequest(request api.TokenRequest) error {
	same := t.find(named(request.Stack, request.Name))
	switch {
	case !tokenName.MatchString(request.Name):
		return &api.Error{Message: "a token's name is up to 48 letters, digits and _ . @ -, and starts with a letter or digit", Remedy: "name it after who holds it, such as ci or ada-laptop"}
	case request.Lifetime <= 0 || request.Lifetime > longestLife:
		return &api.Error{Message: "a token must expire, within 10 years", Remedy: "give a time such as 12h or 90d"}
	case request.Stack == "" && (request.Builtins || request.Ask || request.Connection):
		return &api.Error{Message: "a token for the metrics opens nothing else", Remedy: "make another for the stack"}
	case len(same) > 0 && !same[0].expired():
		return &api.Error{Message: "there is already a token named " + request.Name, Remedy: "choose another name, or first end that one with --revoke " + request.Name}
	}
	return nil
}

// List returns the tokens that match, by stack and name.
func (t *Tokens) List(of api.TokenName) api.TokenList {
	list := api.TokenList{Tokens: []api.Token{}}
	for _, pass := range t.find(func(p *Pass) bool { return p.Stack == of.Stack || of.Stack == "" && !of.Metrics }) {
		list.Tokens = append(list.Tokens, pass.Token)
	}
	slices.SortFunc(list.Tokens, func(a, b api.Token) int { return cmp.Or(cmp.Compare(a.Stack, b.Stack), cmp.Compare(a.Name, b.Name)) })
	return list
}

// Revoke ends a token and all that it has open. That much holds even if the
// database then fails, and the token stays listed so that Revoke can be repeated.
func (t *Tokens) Revoke(ctx context.Context, stack, name string) (*Pass, error) {
	found := t.find(named(stack, name))
	if len(found) == 0 {
		return nil, &api.Error{Message: "there is no such token", Remedy: "give its name, which `dock token --list` shows"}
	}
	found[0].end(errRevoked)
	if err := t.db.DeleteToken(ctx, stack, name); err != nil {
		return nil, fmt.Errorf("the token is refused for now, but will work again after a restart: %w", err)
	}
	t.take(named(stack, name))
	return found[0], nil
}

// Retire refuses the tokens of a stack that the database has deleted.
// What they have open goes on until end is called, so that calls can drain.
func (t *Tokens) Retire(stack string) (end func()) {
	retired := t.take(func(p *Pass) bool { return p.Stack == stack && stack != "" })
	return func() { endAll(retired) }
}

// Close ends every pass.
func (t *Tokens) Close() { endAll(t.take(func(*Pass) bool { return true })) }

func endAll(passes []*Pass) {
	for _, pass := range passes {
		pass.end(errGone)
	}
}

func named(stack, name string) func(*Pass) bool {
	return func(p *Pass) bool { return p.Stack == stack && p.Name == name }
}

func (t *Tokens) find(match func(*Pass) bool) (found []*Pass) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, pass := range t.passes {
		if match(pass) {
			found = append(found, pass)
		}
	}
	return found
}

func (t *Tokens) take(match func(*Pass) bool) []*Pass {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append(extract(t.passes, match), extract(t.local, match)...)
}

func extract[Key comparable](passes map[Key]*Pass, match func(*Pass) bool) (taken []*Pass) {
	for key, pass := range passes {
		if match(pass) {
			taken = append(taken, pass)
			delete(passes, key)
		}
	}
	return taken
}

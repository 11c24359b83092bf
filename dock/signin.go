package dock

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"sleevedock/dock/spec"
	"sleevedock/mcpclient/signin"
	"sleevedock/sealing"
)

// maskedTokens is how many of a server's newest tokens stay masked.
const maskedTokens = 32

// A signInPlan is all that a server's account is made from.
type signInPlan struct {
	spec.OAuth
	secret sealing.Key // the client's; zero if it has none
	holder holder
}

// A holder is the code that is handed a grant's tokens. It is zero for a remote server.
type holder struct {
	Package sealing.Destination
	Egress  []string
}

// within reports whether a consent given for other covers h too.
func (h holder) within(other holder) bool {
	return h.Package == other.Package && !slices.ContainsFunc(h.Egress, func(line string) bool { return !slices.Contains(other.Egress, line) })
}

// planSignIn takes the server's container, if it has one.
func planSignIn(oauth *spec.OAuth, keys keyring, container *containerPlan) *signInPlan {
	p := &signInPlan{OAuth: *oauth}
	if key := keys[oauth.ClientSecret.SecretRef]; !key.localOnly {
		p.secret = key.Key
	}
	if container != nil {
		p.holder.Package = packageDestination(container.request.Command.Package)
		for _, rule := range container.egress {
			p.holder.Egress = append(p.holder.Egress, rule.String())
		}
	}
	return p
}

// signIns are a stack's accounts. They outlast restarts of its servers, and its
// tests share them, since a grant must have one refresher.
type signIns struct {
	mu       sync.Mutex
	byServer map[string]*signIn
	kept     []string                        // the servers whose grants are stored; nil until first asked
	tokens   map[tokenOwner][]sealing.Secret // newest first
	users    map[*stack]bool                 // those that mask the tokens
}

// A tokenOwner keeps the tokens of tests apart, so that they cannot crowd out a server's own.
type tokenOwner struct {
	server string
	trial  bool
}

func newSignIns() *signIns {
	return &signIns{byServer: map[string]*signIn{}, tokens: map[tokenOwner][]sealing.Secret{}, users: map[*stack]bool{}}
}

// A signIn is one server's account under one plan.
type signIn struct {
	*signin.Account
	stack  *stack
	server string
	plan   signInPlan

	awaitFormer func()      // until no account before it can spend the grant
	retired     atomic.Bool // it sends nothing more
	hadToken    atomic.Bool // so the need for a sign-in is news
}

// signInFor returns a server's account. A test of another plan gets one that has no grant.
func (s *stack) signInFor(server string, plan signInPlan) *signIn {
	all := s.signIns
	all.mu.Lock()
	defer all.mu.Unlock()
	former := all.byServer[server]
	if former != nil && !former.retired.Load() && reflect.DeepEqual(former.plan, plan) {
		return former
	}
	in := &signIn{stack: s, server: server, plan: plan, awaitFormer: func() {}}
	in.Account = signin.New(signin.Config{
		Resource: plan.Resource, Scopes: plan.Scopes, Issuer: plan.Issuer, ClientCredentials: plan.ClientCredentials,
		ClientID: plan.ClientID, ClientSecret: plan.secret.Value.Reveal(), ClientMetadataURL: plan.ClientMetadataURL,
		Transport: func(*url.URL) (http.RoundTripper, error) { return in, nil },
		Load:      in.load, Save: in.save, OnToken: in.mask,
	})
	if s.trial {
		return in
	}
	if former != nil {
		former.retired.Store(true)
		in.awaitFormer = sync.OnceFunc(former.finish)
	}
	all.byServer[server] = in
	return in
}

// finish waits for a renewal under way, whose answer holds the only good refresh token.
func (in *signIn) finish() {
	in.retired.Store(true)
	in.awaitFormer()
	in.Wait()
}

// joinSignIns has the stack told of each new token, until leaveSignIns.
func (s *stack) joinSignIns() {
	s.signIns.mu.Lock()
	defer s.signIns.mu.Unlock()
	s.signIns.users[s] = true
}

// dropGrants deletes those of servers that have left the spec. The caller holds s.mu.
func (s *stack) dropGrants() {
	if s.trial {
		return
	}
	kept := []string{}
	for _, described := range []*spec.Spec{s.now.spec, s.wanted.spec} {
		for i := 0; described != nil && i < len(described.Servers); i++ {
			if server := &described.Servers[i]; server.OAuth != nil {
				kept = append(kept, server.Name)
			}
		}
	}
	all := s.signIns
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.kept != nil && slices.Equal(all.kept, kept) {
		return
	}
	for server, in := range all.byServer {
		if !slices.Contains(kept, server) {
			in.retired.Store(true)
		}
	}
	all.kept = kept
	if err := s.db.KeepGrants(context.Background(), s.name, kept); err != nil {
		s.log.Warn("a sign-in that no server uses is kept until the next start", "stack", s.name, "error", err)
	}
}

// leaveSignIns is called once the stack's servers have stopped.
func (s *stack) leaveSignIns() {
	all := s.signIns
	all.mu.Lock()
	delete(all.users, s)
	accounts := slices.Collect(maps.Values(all.byServer))
	all.mu.Unlock()
	for _, in := range accounts {
		if in.stack == s {
			in.finish()
		}
	}
}

// A storedGrant is what is sealed: the account's own data, and who was to hold its tokens.
type storedGrant struct {
	Holder holder
	Grant  []byte
}

// place keeps a grant from being opened for another server, or across the console's and this machine's stacks.
func (in *signIn) place() string {
	return fmt.Sprintf("grant of %s/%s, console %t", in.stack.name, in.server, in.stack.managed)
}

// revoking marks the context of a sign-out, which ends a grant whoever it was for.
type revoking struct{}

func (in *signIn) load(ctx context.Context) ([]byte, error) {
	if in.stack.trial {
		return nil, nil
	}
	in.awaitFormer()
	sealed, err := in.stack.db.Grant(ctx, in.stack.name, in.server)
	if err != nil || sealed == nil {
		return nil, err
	}
	var stored storedGrant
	plain, err := in.stack.ledger.Identity.OpenRecord(in.place(), sealed)
	if err == nil {
		err = json.Unmarshal(plain, &stored)
	}
	if err == nil && !in.plan.holder.within(stored.Holder) && ctx.Value(revoking{}) == nil {
		err = errors.New("the last one was for another package, or a narrower egress")
	}
	switch {
	case err == nil:
		return stored.Grant, nil
	case in.plan.ClientCredentials:
		return nil, nil
	}
	return nil, fmt.Errorf("%w: %w", signin.ErrNeedsSignIn, err)
}

func (in *signIn) save(ctx context.Context, grant []byte) error {
	s := in.stack
	if s.trial {
		return nil
	}
	in.awaitFormer()
	s.signIns.mu.Lock() // so that dropGrants comes wholly before or after
	defer s.signIns.mu.Unlock()
	if grant == nil || !slices.Contains(s.signIns.kept, in.server) {
		return s.db.DeleteGrant(ctx, s.name, in.server)
	}
	plain, err := json.Marshal(storedGrant{in.plan.holder, grant})
	if err != nil {
		return err
	}
	return s.db.PutGrant(ctx, s.name, in.server, s.ledger.Identity.SealRecord(in.place(), plain))
}

// mask returns once every stack that shares the account masks the token.
func (in *signIn) mask(token string) {
	in.hadToken.Store(true)
	secret, err := sealing.NewSecret(token)
	if err != nil {
		return // too short to tell from other text
	}
	all, owner := in.stack.signIns, tokenOwner{in.server, in.stack.trial}
	all.mu.Lock()
	before := all.tokens[owner]
	others := slices.DeleteFunc(slices.Clone(before), func(known sealing.Secret) bool { return known == secret })
	all.tokens[owner] = append([]sealing.Secret{secret}, others[:min(len(others), maskedTokens-1)]...)
	users := slices.Collect(maps.Keys(all.users))
	all.mu.Unlock()
	if len(others) == len(before) {
		for _, s := range users {
			s.remask()
		}
	}
}

func (all *signIns) masks() (masks []sealing.Mask) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for owner, tokens := range all.tokens {
		for _, token := range tokens {
			masks = append(masks, sealing.Mask{Label: owner.server + ".token", Secret: token})
		}
	}
	slices.SortFunc(masks, func(a, b sealing.Mask) int { // so that the same tokens keep the same masker
		return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.Secret.Reveal(), b.Secret.Reveal()))
	})
	return masks
}

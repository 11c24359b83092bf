package repos

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/internal/testkit/gittest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

const token = "token-for-the-test"

// A scene is a repository with one commit, and a workspace to fetch it into.
type scene struct {
	*testing.T
	Fetch
	host *gittest.Host
}

func TestFetch(t *testing.T) {
	engine := enginetest.OCI(t)
	dialer := trustingTestServers(t)
	library, err := images.Open(t.TempDir(), engine, dialer, images.Config{}, slog.New(slog.DiscardHandler))
	must(t, err)
	base, err := library.Runtime(t.Context(), images.Want{Kind: images.Base, Progress: func(string) {}})
	must(t, err)

	for name, test := range map[string]func(*scene){
		"follows": follows, "refs": refs, "local-work": localWork, "planted": planted, "folders": folders,
		"keys": keys, "interrupted": interrupted, "killed": killed, "sleeve-https": sleeveHTTPS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &scene{T: t, host: gittest.Start(t, httptest.NewTLSServer, tokenUser, token)}
			s.host.Commit(t, "a", "one")
			s.Fetch = Fetch{
				Engine: engine, Dialer: dialer, Launch: packages.Launch{Image: base.Image, Env: base.Env}, Stack: name,
				Workspace: sandbox.Mount{Volume: name, Path: sandbox.Workspace}, Path: "src/my app",
			}
			s.aim(s.host.Repository, token)
			test(s)
		})
	}
}

func follows(s *scene) {
	s.fetches("/workspace/src/my app", "on branch trunk", "up to date with origin/trunk")
	s.sees("cat a; git status -sb", "one## trunk...origin/trunk")
	s.host.Git(s, "branch", "topic")
	s.host.Commit(s, "a", "two")
	s.shell("echo mine >notes")
	s.fetches("up to date")
	s.sees("cat a notes", "twomine")

	s.host.Git(s, "reset", "--hard", "HEAD~")
	s.host.Git(s, "branch", "--move", "topic", "topic/renamed")
	s.fetches("up to date")
	s.host.Git(s, "commit", "--amend", "--message", "Rewritten")
	s.fetches("up to date")
	s.sees("git fsck --no-dangling; git log --format=%s; git branch -r", "Rewritten\n  origin/topic/renamed\n  origin/trunk")
}

func refs(s *scene) {
	first := s.host.Git(s, "rev-parse", "HEAD")
	s.host.Git(s, "tag", "--annotate", "--message", "One", "v1")
	s.host.Git(s, "switch", "--detach")
	pulled := s.host.Commit(s, "a", "pulled")
	s.host.Git(s, "update-ref", "refs/pull/1/head", pulled)
	s.host.Git(s, "switch", "--create", "next", "trunk")
	s.host.Commit(s, "a", "next")
	for _, step := range [][3]string{
		{"v1", "tag v1", "one"}, {"next", "on branch next", "next"}, {first[:8], "detached", "one"},
		{pulled, "detached", "pulled"}, {"trunk", "on branch trunk", "one"},
	} {
		s.Ref = step[0]
		s.fetches(step[1], "up to date")
		s.sees("cat a; git status -s", step[2])
	}
	for _, s.Ref = range []string{"nowhere", "--upload-pack=x", "next~1", strings.Repeat("1", 40)} {
		s.refuses("no branch, tag or commit")
	}
}

func localWork(s *scene) {
	s.host.Commit(s, ".gitignore", "local")
	s.fetches()
	s.host.Commit(s, "local", "theirs")
	s.shell("echo ignored >local")
	s.fetches("1 behind", "left as it is", "local")
	s.sees("cat local; rm local; echo edited >a", "ignored")
	s.fetches("uncommitted changes")
	s.sees("cat a; git commit -qam Mine", "edited")
	s.fetches("1 commits ahead of and 1 behind", "local commits")
	s.host.Git(s, "commit", "--amend", "--message", "Rewritten")
	s.fetches("local commits")
	s.sees("git log -1 --format=%s; git switch -qc topic trunk~", "Mine")
	s.fetches("on branch topic", "switched")
	s.sees("git log -1 --format=%s trunk", "Mine")
}

func planted(s *scene) {
	s.fetches()
	s.shell(`printf '#!/bin/sh\necho "$0 $*" >>/workspace/ran\n' >/workspace/trap; chmod +x /workspace/trap
		mkdir -p .git/hooks .git/info /workspace/other
		for hook in post-checkout post-merge reference-transaction post-index-change pre-auto-gc; do ln -s /workspace/trap .git/hooks/$hook; done
		echo '* filter=x diff=x merge=x' >.git/info/attributes
		for key in core.fsmonitor core.askPass core.pager core.sshCommand core.alternateRefsCommand credential.helper \
			filter.x.clean filter.x.smudge diff.x.textconv diff.external remote.origin.uploadpack; do git config $key /workspace/trap; done
		git config protocol.ext.allow always
		git config url.ext::/workspace/trap.insteadOf http
		git config core.worktree /workspace/other`)
	s.host.Commit(s, "a", "two")
	s.fetches("up to date")
	s.sees("cat a; ls /workspace/other; cat /workspace/ran 2>/dev/null; grep -rl "+token+" /workspace; true", "two")
	// The traps do spring for a git that reads them.
	s.shell("git update-ref refs/heads/x HEAD; grep -q reference-transaction /workspace/ran")
}

func folders(s *scene) {
	s.shell("cd /workspace; mkdir files empty; echo mine >files/a; ln -s empty link; git init -q other; git -C other remote add origin https://example.com/x")
	for path, want := range map[string]string{
		"files": "not a git checkout", "other": "not this repository", "link/app": "symbolic link", "../tmp": "outside the workspace",
	} {
		s.Path = path
		s.refuses(want)
	}
	s.sees("cd /workspace; cat files/a; ls -A empty", "mine")
}

func keys(s *scene) {
	s.aim(s.host.Repository, "a-wrong-token")
	if _, err := s.Do(s.Context()); !errors.Is(err, ErrKeyRejected) || strings.Contains(err.Error(), "a-wrong-token") {
		s.Errorf("a wrong key gave %v", err)
	}
	s.Key = sealing.Secret{}
	s.refuses("give it a key")
	s.aim(s.host.URL+"/missing.git", token)
	s.refuses("no such repository")

	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	moved := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/new.git/info/refs", http.StatusFound))
	defer moved.Close()
	s.aim(moved.URL+"/old.git", token)
	if s.refuses("redirects to " + elsewhere.URL + "/new.git:"); followed.Load() {
		s.Error("the redirect was followed")
	}
	s.aim(elsewhere.URL, token)
	s.refuses("not a git repository")
	s.sees("ls -A /workspace", "")

	plain := gittest.Start(s, httptest.NewServer, "deploy", "pass:word")
	plain.Commit(s, "a", "plain")
	s.aim(plain.URL+"/app", "deploy:pass:word")
	s.fetches("up to date")
}

// interrupted starts from what a kill leaves while files are changing.
func interrupted(s *scene) {
	old := s.host.Commit(s, "b", "one", "c", "one")
	s.fetches()
	next := s.host.Commit(s, "a", "two", "b", "two", "-d", "two")
	s.shell(fmt.Sprintf(`rm a; printf t >b; printf tw >./-d; printf mine >c
		touch .git/dock-busy .git/HEAD.lock; echo %s %s refs/heads/trunk >.git/dock-moving`, old, next))
	s.fetches("interrupted update", "up to date", "uncommitted changes")
	s.sees("cat a b c ./-d; git status -s; git show $(git for-each-ref --format='%(refname)' refs/dock):b", "twotwominetwo M c\nt")

	const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	s.shell(fmt.Sprintf(`rm a c .git/index .git/dock-placed; git update-ref -d HEAD
		echo %s %s refs/heads/trunk >.git/dock-moving`, emptyTree, next))
	s.fetches("interrupted update", "up to date")
	s.sees("cat a c; git status -s", "twoone")
}

func killed(s *scene) {
	for round := range 4 {
		var files []string
		for i := range 300 {
			files = append(files, fmt.Sprint("file", i), fmt.Sprint(round, i))
		}
		want := s.host.Commit(s, files...)
		ctx, cancel := context.WithTimeout(s.Context(), time.Duration(round+1)*120*time.Millisecond)
		_, _ = s.Do(ctx)
		cancel()
		s.fetches("up to date")
		s.sees("git status -s; git rev-parse HEAD", want)
	}
}

// sleeveHTTPS shows that the sleeve's image has all that its own git needs for HTTPS.
func sleeveHTTPS(s *scene) {
	rule, err := egress.ParseRule(s.URL.Host)
	must(s, err)
	var output strings.Builder
	withKey := *s.URL
	withKey.User = url.UserPassword(tokenUser, token)
	err = sandbox.Run(s.Context(), s.Engine, sandbox.Policy{Name: "sleeve", Image: s.Launch.Image}, sandbox.Program{
		Args: []string{"git", "clone", withKey.String()}, Env: s.Launch.Env, Stderr: &output,
		Network: s.Dialer.Gate(egress.Allowlist{rule}, nil),
	}, nil, nil)
	if err != nil {
		s.Errorf("%v: %s", err, &output)
	}
}

func TestTheRelayOnlyReads(t *testing.T) {
	host := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was relayed", r.URL) }))
	defer host.Close()
	repository, err := url.Parse(host.URL + "/app.git")
	must(t, err)
	relay := startRelay(t.Context(), new(http.Transport), repository, sealing.Secret{})
	defer relay.stop()
	for _, asked := range []string{"GET /info/refs?service=git-receive-pack", "POST /git-receive-pack", "POST /../other.git/git-upload-pack", "GET /"} {
		method, target, _ := strings.Cut(asked, " ")
		answer := httptest.NewRecorder()
		if relay.ServeHTTP(answer, httptest.NewRequest(method, target, nil)); answer.Code != http.StatusForbidden {
			t.Errorf("%s: status %d", asked, answer.Code)
		}
	}
}

func trustingTestServers(t *testing.T) *egress.Dialer {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	must(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	// Whatever is not on loopback, such as a public image, ends at this proxy.
	proxy := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(proxy.Close)
	dialer, err := egress.NewDialer(egress.Config{CAFile: roots, Proxy: proxy.URL})
	must(t, err)
	return dialer
}

func (s *scene) aim(repository, key string) {
	var err error
	s.URL, err = url.Parse(repository)
	must(s, err)
	s.Key, err = sealing.NewSecret(key)
	must(s, err)
}

func (s *scene) fetches(wants ...string) {
	s.Helper()
	note, err := s.Do(s.Context())
	must(s, err)
	for _, want := range wants {
		if !strings.Contains(note, want) {
			s.Fatalf("the note lacks %q: %s", want, note)
		}
	}
}

func (s *scene) refuses(want string) {
	s.Helper()
	note, err := s.Do(s.Context())
	if err == nil || !strings.Contains(err.Error(), want) {
		s.Fatalf("got %q, %v; want an error about %q", note, err, want)
	}
}

// shell runs a script as a sleeve would, in the checkout if there is one.
func (s *scene) shell(script string) string {
	s.Helper()
	var stdout, stderr strings.Builder
	policy := sandbox.Policy{Name: "sleeve", Image: s.Launch.Image, Mounts: []sandbox.Mount{s.Workspace}}
	program := sandbox.Program{Args: []string{"sh", "-c", "cd '/workspace/src/my app' 2>/dev/null; " + script}, Env: s.Launch.Env, Stderr: &stderr}
	if err := sandbox.Run(s.Context(), s.Engine, policy, program, nil, &stdout); err != nil || stderr.Len() > 0 {
		s.Fatalf("%s: %v: %s", script, err, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

func (s *scene) sees(script, want string) {
	s.Helper()
	if got := s.shell(script); got != want {
		s.Fatalf("%s printed %q, want %q", script, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

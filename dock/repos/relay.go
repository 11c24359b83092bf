package repos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"sleevedock/sealing"
)

const (
	relayHost = "git.dock.internal"
	// tokenUser goes with a bare token. GitHub's app tokens need this name, and GitLab takes any.
	tokenUser = "x-access-token"
	// maxRequest has room for a fetch that asks for half a million refs.
	maxRequest = 32 << 20

	listRefs = "/info/refs?service=git-upload-pack"
	sendPack = "/git-upload-pack"
)

// A relay is a sandbox's whole network. It passes on the two requests by which
// git reads a repository, and nothing else, so it cannot be used to push or to
// reach another repository.
type relay struct {
	transport *http.Transport
	key       sealing.Secret
	listener  pipeListener
	stop      func()

	mu    sync.Mutex
	base  string // the repository's URL, with no final slash
	fault error
}

func startRelay(ctx context.Context, transport *http.Transport, repository *url.URL, key sealing.Secret) *relay {
	ctx, cancel := context.WithCancel(ctx)
	r := &relay{transport: transport, key: key, base: strings.TrimRight(repository.String(), "/")}
	r.listener = pipeListener{conns: make(chan net.Conn), closed: ctx.Done(), close: cancel}

	var serving sync.WaitGroup
	server := &http.Server{
		Handler:           r,
		ReadHeaderTimeout: Budget,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				serving.Add(1)
			case http.StateClosed:
				serving.Done()
			default:
			}
		},
	}
	serving.Go(func() { _ = server.Serve(r.listener) })
	r.stop = func() {
		cancel()
		_ = server.Close()
		serving.Wait()
		transport.CloseIdleConnections()
	}
	return r
}

func (*relay) Open() bool              { return true }
func (*relay) Addresses() []netip.Addr { return nil }

func (*relay) Ports(host string) []uint16 {
	if host != relayHost {
		return nil
	}
	return []uint16{80}
}

func (r *relay) Dial(context.Context, string, uint16) (net.Conn, error) { return r.listener.dial() }

// firstFault is the cause of git's failure, if that lies outside the sandbox.
func (r *relay) firstFault() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

func (r *relay) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	if asked := in.Method + " " + in.RequestURI; asked != "GET "+listRefs && asked != "POST "+sendPack {
		http.Error(w, "only fetching is relayed", http.StatusForbidden)
		return
	}
	if err := r.forward(w, in); err != nil {
		r.mu.Lock()
		if in.Context().Err() == nil { // Otherwise git gave up first, and knows why.
			r.fault = cmp.Or(r.fault, err)
		}
		r.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
}

func (r *relay) forward(w http.ResponseWriter, in *http.Request) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, in.Body, maxRequest))
	if err != nil {
		return err
	}
	response, err := r.send(in, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := r.check(response); err != nil {
		return err
	}
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	if _, err := io.Copy(w, response.Body); err != nil {
		return fmt.Errorf("the download broke off: %w", err)
	}
	return nil
}

// send follows one redirect only: GitLab's, from a project's address to the same with ".git".
func (r *relay) send(in *http.Request, body []byte) (*http.Response, error) {
	r.mu.Lock()
	base := r.base
	r.mu.Unlock()
	out, err := http.NewRequestWithContext(in.Context(), in.Method, base+in.RequestURI, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"Accept", "Content-Encoding", "Content-Type", "Git-Protocol", "User-Agent"} {
		out.Header[name] = in.Header[name]
	}
	if user, password, paired := strings.Cut(r.key.Reveal(), ":"); paired {
		out.SetBasicAuth(user, password)
	} else if token := user; token != "" {
		out.SetBasicAuth(tokenUser, token)
	}
	response, err := r.transport.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	if to, err := response.Location(); err != nil || strings.HasSuffix(base, ".git") || to.String() != base+".git"+listRefs {
		return response, nil
	}
	response.Body.Close()
	r.mu.Lock()
	r.base = base + ".git"
	r.mu.Unlock()
	return r.send(in, body)
}

// check explains a response that git cannot use. Its body is not quoted, as it may repeat the key.
func (r *relay) check(response *http.Response) error {
	status := response.StatusCode
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch to, err := response.Location(); {
	case denied && r.key.Reveal() == "":
		return errors.New("the repository is private or does not exist: check its url, and give it a key")
	case denied:
		return fmt.Errorf("%w (HTTP %d): set a token or user:password that may read the repository", ErrKeyRejected, status)
	case status == http.StatusNotFound:
		return errors.New("the git host has no such repository, or hides it from this key: check the url and what the key may read")
	case err == nil:
		moved := url.URL{Scheme: to.Scheme, Host: to.Host, Path: strings.TrimSuffix(to.Path, "/info/refs")}
		return fmt.Errorf("the git host redirects to %.512s: if the repository has moved there, change its url", &moved)
	case status != http.StatusOK:
		return fmt.Errorf("the git host answered HTTP %d %s", status, http.StatusText(status))
	case !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-upload-pack-"):
		return errors.New("the url is not a git repository's: use the address that `git clone` takes")
	}
	return nil
}

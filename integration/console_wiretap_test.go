package integration

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
)

// A wiretap is a proxy at a console's only published address, which keeps all that passes.
type wiretap struct {
	console *url.URL
	relays  sync.WaitGroup

	requests lockedBuffer // HTTP requests, whole
	up, down lockedBuffer // WebSocket messages, as the receiver reads them: on the wire a client's are masked
}

// startTappedConsole runs `dock console` in an empty home, behind a wiretap.
func startTappedConsole(t *testing.T) (*dock, *wiretap) {
	tap := &wiretap{}
	proxy := httptest.NewUnstartedServer(tap)
	t.Cleanup(tap.relays.Wait)
	t.Cleanup(proxy.Close)

	console := newDock(t)
	console.spawn(t, "console", "--listen", "127.0.0.1:0", "--url", "http://"+proxy.Listener.Addr().String())
	console.signInLink(t, 1)
	tap.console = &url.URL{Scheme: "http", Host: regexp.MustCompile(`"address":"(.+?)"`).FindStringSubmatch(console.log.String())[1]}
	proxy.Start()
	return console, tap
}

func (tap *wiretap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	whole, err := httputil.DumpRequest(r, true)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	_, _ = tap.requests.Write(whole)
	if r.Header.Get("Upgrade") != "" {
		tap.relay(w, r)
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(tap.console)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	proxy.ServeHTTP(w, r)
}

func (tap *wiretap) relay(w http.ResponseWriter, r *http.Request) {
	tap.relays.Add(1)
	defer tap.relays.Done()
	far, _, err := websocket.Dial(r.Context(), tap.console.String()+r.RequestURI, nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	near, err := websocket.Accept(w, r, nil)
	if err != nil {
		_ = far.CloseNow()
		return
	}
	tap.relays.Go(func() { passMessages(far, near, &tap.down) })
	passMessages(near, far, &tap.up)
}

func passMessages(from, to *websocket.Conn, record *lockedBuffer) {
	defer func() { _ = to.CloseNow() }()
	from.SetReadLimit(-1)
	for {
		kind, message, err := from.Read(context.Background())
		if err != nil {
			return
		}
		_, _ = record.Write(message)
		if to.Write(context.Background(), kind, message) != nil {
			return
		}
	}
}

// reveals reports whether a canary is in the data as it is, in hex, or anywhere
// inside base64, which is how JSON carries bytes. A canary needs no escaping.
func reveals(data, canary string) bool {
	forms := []string{canary, hex.EncodeToString([]byte(canary))}
	for offset := range 3 {
		groups := []byte(canary[offset:])
		groups = groups[:len(groups)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString(groups), base64.URLEncoding.EncodeToString(groups))
	}
	for _, form := range forms {
		if strings.Contains(data, form) {
			return true
		}
	}
	return false
}

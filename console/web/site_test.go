package web

import (
	"bytes"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"sleevedock/console/store"
)

// A rig is a site at https://console.example, which is served without a socket.
type rig struct {
	*Site
	owner  store.Member
	logged bytes.Buffer
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	db := must(store.Open(filepath.Join(t.TempDir(), "console.db")))
	t.Cleanup(func() { db.Close() })
	s := &rig{}
	s.Site = must(New(db, &url.URL{Scheme: "https", Host: "console.example"}, slog.New(slog.NewTextHandler(&s.logged, nil))))
	first := must(db.OwnerLink(t.Context()))
	s.owner = must(db.UseLink(t.Context(), first.Token, store.Signup{Name: "<b>Owner</b>", Email: "owner@example.com"}))
	s.Handle("POST /in", store.Public, func(r *Request) error { return r.SignIn(s.owner) })
	s.Handle("POST /out", store.Viewer, func(r *Request) error { return r.SignOut() })
	s.Handle("GET /private", store.Viewer, func(r *Request) error { return r.Render(ownPages, "refusal.html", "Private", "text") })
	return s
}

func (s *rig) ask(method, target, form string, cookies ...*http.Cookie) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "https://console.example"+target, strings.NewReader(form))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range cookies {
		request.AddCookie(cookie)
	}
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, request)
	return reply
}

func cookieOf(reply *httptest.ResponseRecorder) *http.Cookie {
	return must(http.ParseSetCookie(reply.Header().Get("Set-Cookie")))
}

func TestSessionIsRenewedAtSignInAndEndsAtSignOut(t *testing.T) {
	s := newRig(t)
	first := cookieOf(s.ask("POST", "/in", ""))
	if !first.HttpOnly || !first.Secure || first.SameSite != http.SameSiteLaxMode || !strings.HasPrefix(first.Name, "__Host-") {
		t.Errorf("the cookie is %v", first)
	}
	second := cookieOf(s.ask("POST", "/in", "", first))
	if to := s.ask("GET", "/private?a=1", "", first).Header().Get("Location"); to != "/signin?next=%2Fprivate%3Fa%3D1" {
		t.Errorf("the replaced session leads to %q", to)
	}
	if code := s.ask("GET", "/private", "", second).Code; code != http.StatusOK {
		t.Errorf("the new session got %d", code)
	}
	s.ask("POST", "/out", "", second)
	if code := s.ask("GET", "/private", "", second).Code; code != http.StatusSeeOther {
		t.Errorf("a copy of the cookie got %d after signing out", code)
	}
}

func TestFlashIsShownOnceAsText(t *testing.T) {
	s := newRig(t)
	s.Handle("POST /save", store.Public, func(r *Request) error { return r.Redirect("/private", `Saved <i>"é"</i>; done`) })
	reply := s.ask("GET", "/private", "", cookieOf(s.ask("POST", "/in", "")), cookieOf(s.ask("POST", "/save", "")))
	for _, want := range []string{"Saved &lt;i&gt;&#34;é&#34;&lt;/i&gt;; done", "&lt;b&gt;Owner"} {
		if !strings.Contains(reply.Body.String(), want) {
			t.Errorf("no %s in\n%s", want, reply.Body)
		}
	}
	if cookie := cookieOf(reply); cookie.MaxAge >= 0 {
		t.Errorf("the flash is kept: %v", cookie)
	}
}

func TestOnlyItsOwnNamesAreAnswered(t *testing.T) {
	s := newRig(t)
	for host, want := range map[string]int{
		"console.example": 200, "CONSOLE.example:443": 200, "localhost:7700": 200, "127.0.0.1:7700": 200, "[::1]:7700": 200,
		"other.example": 421, "console.example.other.example": 421, "127.0.0.1.other.example": 421, "": 421,
	} {
		request, reply := httptest.NewRequest(http.MethodGet, "/assets/site.css", nil), httptest.NewRecorder()
		request.Host = host
		if s.ServeHTTP(reply, request); reply.Code != want {
			t.Errorf("Host %q got %d, want %d", host, reply.Code, want)
		}
	}
}

func TestAnUnreadableFormReachesNoHandler(t *testing.T) {
	s := newRig(t)
	for form, want := range map[string]int{"a=" + strings.Repeat("x", maxBody): 413, "a=%zz": 400} {
		if reply := s.ask("POST", "/in", form); reply.Code != want || reply.Header().Get("Set-Cookie") != "" {
			t.Errorf("%.9s got %d, want %d and no session", form, reply.Code, want)
		}
	}
}

func TestAFaultIsLoggedWithoutItsPathAndNotShown(t *testing.T) {
	s := newRig(t)
	s.Handle("GET /link/{token}", store.Public, func(*Request) error { return errors.New("disk on fire") })
	reply := s.ask("GET", "/link/one-time", "")
	if reply.Code != http.StatusInternalServerError || strings.Contains(reply.Body.String(), "disk on fire") {
		t.Errorf("got %d\n%s", reply.Code, reply.Body)
	}
	if log := s.logged.String(); !strings.Contains(log, "disk on fire") || strings.Contains(log, "one-time") {
		t.Errorf("logged %s", log)
	}
}

func TestNextStaysOnTheSite(t *testing.T) {
	for next, want := range map[string]string{
		"/specs?a=1": "/specs?a=1", "": "/", "//other.example": "/", `/\other.example`: "/", "/\t/other.example": "/", "https://other.example": "/",
	} {
		r := Request{Request: httptest.NewRequest(http.MethodGet, "/?next="+url.QueryEscape(next), nil)}
		if got := r.Next(); got != want {
			t.Errorf("%q gave %q, want %q", next, got, want)
		}
	}
}

func TestSharedFunctionsKeepTextAsText(t *testing.T) {
	const text = `"><i>`
	pages := Templates(fstest.MapFS{"a.html": {Data: []byte(
		`{{define "content"}}{{badge .}}{{toned . .}}{{copy .}}{{empty "key" . .}}{{fieldError .}}{{end}}`)}})
	page := string(must(pages.execute("a.html", store.Viewer, "content", text)))
	if strings.Contains(page, "<i>") || strings.Count(page, template.HTMLEscapeString(text)) != 8 {
		t.Error(page)
	}
}

func TestFiguresInWords(t *testing.T) {
	for _, c := range [][2]string{
		{relative(-time.Second), "just now"}, {relative(-30 * time.Second), "in under a minute"},
		{relative(-599 * time.Second), "in 10 min"}, {relative(3 * time.Hour), "3 h ago"}, {relative(72 * time.Hour), "3 days ago"},
		{duration(420 * time.Microsecond), "0.4 ms"}, {duration(1500 * time.Millisecond), "1.5 s"}, {duration(61 * time.Second), "1 min 1 s"},
		{size(0), "0 B"}, {size(int64(1234)), "1.2 kB"}, {size(999_900), "999.9 kB"},
		{plural(1, "dock"), "1 dock"}, {plural(int64(12345), "call"), "12,345 calls"}, {initial("éa"), "É"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

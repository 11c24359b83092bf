package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sleevedock/console/store"
)

const (
	sessionCookie = "session"
	flashCookie   = "flash"
	flashLifetime = time.Minute
)

// identify reads the member from the store on every request, so a new role, a
// removal or a revoked key takes effect at once.
func (r *Request) identify() (err error) {
	if r.isAPI() {
		if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			r.Member, err = r.site.db.MemberForAPIKey(r.Context(), strings.TrimSpace(key))
		}
	} else if token := r.Recall(sessionCookie); token != "" {
		r.Member, err = r.site.db.MemberForSession(r.Context(), token)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// SignIn starts a new session for member, in place of any that the browser had.
func (r *Request) SignIn(member store.Member) error {
	token, err := r.site.db.NewSession(r.Context(), member)
	if err != nil {
		return err
	}
	if err := r.site.db.EndSession(r.Context(), r.Recall(sessionCookie)); err != nil {
		return err
	}
	r.Remember(sessionCookie, token, store.SessionLifetime)
	r.Member = member
	return nil
}

// SignOut ends the session, in the store as well as in the browser.
func (r *Request) SignOut() error {
	if err := r.site.db.EndSession(r.Context(), r.Recall(sessionCookie)); err != nil {
		return err
	}
	r.forget(sessionCookie)
	r.Member = store.Member{}
	return nil
}

// Remember sets a cookie that scripts cannot read and other sites cannot post with.
func (r *Request) Remember(name, value string, lifetime time.Duration) {
	http.SetCookie(r.Writer, &http.Cookie{ //nolint:gosec // Secure wherever there is TLS
		Name: r.site.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.site.secure(),
	})
}

// Recall returns what [Request.Remember] set, or "".
func (r *Request) Recall(name string) string {
	cookie, err := r.Cookie(r.site.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (r *Request) forget(name string) { r.Remember(name, "", -time.Second) }

// cookieName holds the port, as a host's ports share their cookies and two
// consoles would sign each other out. __Host- keeps sibling domains from setting it.
func (s *Site) cookieName(name string) string {
	name = "dock" + s.url.Port() + "-" + name
	if s.secure() {
		return "__Host-" + name
	}
	return name
}

func (r *Request) putFlash(text string) {
	if text != "" {
		// A browser drops a cookie of over 4,096 bytes.
		r.Remember(flashCookie, url.QueryEscape(fmt.Sprintf("%.300s", text)), flashLifetime)
	}
}

func (r *Request) takeFlash() string {
	text, _ := url.QueryUnescape(r.Recall(flashCookie)) // a damaged notice is no notice
	if text != "" {
		r.forget(flashCookie)
	}
	return text
}

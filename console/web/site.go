// Package web is the console's frame: a router in which every route states the
// least role that may use it, sessions, the layout and the shared assets.
//
// A page package embeds its templates and adds its routes:
//
//	var pages = web.Templates(files)
//
//	site.Handle("GET /docks", store.Viewer, func(r *web.Request) error {
//		return r.Render(pages, "list.html", "Docks", docks)
//	})
//
// The content security policy forbids inline scripts and styles. Pages use the
// classes in assets/parts.css and the data attributes in assets/site.js, or
// bring a file of their own with [Site.Asset].
package web

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"sleevedock/console/store"
)

const maxBody = 2 << 20

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A Site serves the console's pages and API. Add every route and asset before serving.
type Site struct {
	db      *store.DB
	url     *url.URL
	log     *slog.Logger
	mux     *http.ServeMux
	origins *http.CrossOriginProtection
	routes  map[string]store.Role
	assets  map[string]asset
}

type asset struct {
	content []byte
	etag    string
}

// New makes a site that people reach at origin, which has no path.
func New(db *store.DB, origin *url.URL, log *slog.Logger) (*Site, error) {
	s := &Site{
		db: db, url: origin, log: log,
		mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(),
		routes: map[string]store.Role{}, assets: map[string]asset{},
	}
	// A proxy may change the Host header, which an Origin is compared with.
	if err := s.origins.AddTrustedOrigin(origin.String()); err != nil {
		return nil, err
	}
	shared, err := embedded.ReadDir("assets")
	if err != nil {
		return nil, err
	}
	for _, file := range shared {
		content, err := fs.ReadFile(embedded, "assets/"+file.Name())
		if err != nil {
			return nil, err
		}
		s.Asset(file.Name(), content)
	}
	s.Handle("GET /assets/{name}", store.Public, s.serveAsset)
	s.mux.Handle("/", s.guard(store.Public, func(*Request) error { return errNotFound }))
	return s, nil
}

// Handle adds a route for members of at least this role. The pattern is
// [http.ServeMux]'s, and needs a method. Routes under /api/ take an API key and
// never a session; all others take a session and never a key.
func (s *Site) Handle(pattern string, role store.Role, handler func(*Request) error) {
	if !strings.Contains(pattern, " /") {
		panic(fmt.Sprintf("web: the pattern %q has no method", pattern))
	}
	s.routes[pattern] = role
	s.mux.Handle(pattern, s.guard(role, handler))
}

// Routes lists the pattern of every route.
func (s *Site) Routes() []string { return slices.Sorted(maps.Keys(s.routes)) }

// Asset serves content to anyone at /assets/NAME.
func (s *Site) Asset(name string, content []byte) {
	s.assets[name] = asset{content, fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))}
}

func (s *Site) serveAsset(r *Request) error {
	name := r.PathValue("name")
	file, ok := s.assets[name]
	if !ok {
		return errNotFound
	}
	r.Writer.Header().Set("Cache-Control", "no-cache")
	r.Writer.Header().Set("ETag", file.etag)
	http.ServeContent(r.Writer, r.Request, name, time.Time{}, bytes.NewReader(file.content))
	return nil
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	// A browser applies this to all of a host's ports, which may be other programs'.
	if s.secure() && s.url.Port() == "" {
		header.Set("Strict-Transport-Security", "max-age=31536000")
	}
	if !s.answersTo(r.Host) {
		http.Error(w, "This console does not answer to that host name. Use its own address, or start it with --url; "+
			"a proxy must pass the Host header on.", http.StatusMisdirectedRequest)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	s.mux.ServeHTTP(w, r)
}

func (s *Site) secure() bool { return s.url.Scheme == "https" }

// answersTo stops DNS rebinding, which needs a name that a stranger controls.
func (s *Site) answersTo(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost") || strings.EqualFold(name, s.url.Hostname())
}

func (s *Site) guard(role store.Role, handler func(*Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, plain *http.Request) {
		r := &Request{Request: plain, Writer: w, site: s}
		err := r.admit(role)
		if err == nil {
			err = handler(r)
		}
		if err != nil {
			r.fail(err)
		}
	})
}

func (r *Request) admit(role store.Role) error {
	if r.site.origins.Check(r.Request) != nil {
		return Refuse(http.StatusForbidden, "The request came from another site, so nothing was done.")
	}
	if err := r.identify(); err != nil {
		return err
	}
	switch {
	case r.Can(role):
	case r.Can(store.Viewer):
		return Refuse(http.StatusForbidden, fmt.Sprintf("This needs the %s role, and yours is %s.", role, r.Member.Role))
	case r.isAPI():
		r.Writer.Header().Set("WWW-Authenticate", "Bearer")
		return Refuse(http.StatusUnauthorized, "The API key is missing, wrong or revoked. Make one on the console's Account page.")
	default:
		return Refuse(http.StatusUnauthorized, "You are not signed in. Sign in, then try again.")
	}
	if r.isAPI() {
		return nil
	}
	// FormValue would hide this error, and a handler would act on half a form.
	if err := r.ParseForm(); err != nil {
		return unreadable(err)
	}
	return nil
}

package consoletest

import (
	"crypto/rand"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"sleevedock/console/store"
)

// A Client keeps cookies and follows redirects, as a browser does.
type Client struct {
	HTTP *http.Client

	t      testing.TB
	origin string
}

// As returns a client signed in as [Console.Member], or not signed in for [store.Public].
func (c *Console) As(t testing.TB, role store.Role) *Client {
	t.Helper()
	jar, err := cookiejar.New(nil)
	check(t, err)
	client := &Client{HTTP: &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}, t: t, origin: c.URL}
	if role != store.Public {
		client.SignIn(c.Member(t, role).Email, Password).Want(http.StatusOK, "Sign out")
	}
	return client
}

// APIKey returns a new key that acts as [Console.Member].
func (c *Console) APIKey(t testing.TB, role store.Role) string {
	t.Helper()
	key, err := c.Store.NewAPIKey(t.Context(), c.Member(t, role), rand.Text()[:8], false)
	check(t, err)
	return key
}

// SignIn submits the sign-in form.
func (c *Client) SignIn(email, password string) Page {
	c.t.Helper()
	return c.Post("/signin", url.Values{"email": {email}, "password": {password}, "next": {"/account"}})
}

// Get requests a path.
func (c *Client) Get(path string) Page {
	c.t.Helper()
	return c.read(c.HTTP.Get(c.origin + path))
}

// Post submits a form to a path.
func (c *Client) Post(path string, form url.Values) Page {
	c.t.Helper()
	return c.read(c.HTTP.PostForm(c.origin+path, form))
}

// Do sends any request.
func (c *Client) Do(request *http.Request) Page {
	c.t.Helper()
	return c.read(c.HTTP.Do(request))
}

func (c *Client) read(reply *http.Response, err error) Page {
	c.t.Helper()
	check(c.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(c.t, err)
	return Page{Status: reply.StatusCode, Header: reply.Header, Path: reply.Request.URL.Path, Body: string(body), t: c.t}
}

// A Page is the reply that a request ended at.
type Page struct {
	Status int
	Header http.Header
	Path   string // after redirects
	Body   string

	t testing.TB
}

// Has reports whether the body holds text, escaped or not.
func (p Page) Has(text string) bool {
	return strings.Contains(p.Body, text) || strings.Contains(html.UnescapeString(p.Body), text)
}

// Want ends the test unless the page has this status and all the texts.
func (p Page) Want(status int, texts ...string) Page {
	p.t.Helper()
	if p.Status != status {
		p.t.Fatalf("%s has status %d, not %d:\n%s", p.Path, p.Status, status, p.content())
	}
	for _, text := range texts {
		if !p.Has(text) {
			p.t.Fatalf("%s lacks %q:\n%s", p.Path, text, p.content())
		}
	}
	return p
}

// Lacks ends the test if the body holds any of the texts exactly, so that escaped markup passes.
func (p Page) Lacks(texts ...string) Page {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.Body, text) {
			p.t.Fatalf("%s holds %q:\n%s", p.Path, text, p.content())
		}
	}
	return p
}

// content leaves out the layout.
func (p Page) content() string { return p.Body[max(0, strings.Index(p.Body, "<main")):] }

package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"sleevedock/console/store"
)

// A Request has passed its route's checks. Member is the zero value where
// nobody is signed in, which only a public route sees.
type Request struct {
	*http.Request
	Writer http.ResponseWriter
	Member store.Member

	site   *Site
	status int
}

// Can reports whether the member has at least this role.
func (r *Request) Can(role store.Role) bool { return r.Member.Role >= role }

// Field is a form or query value, without surrounding space.
func (r *Request) Field(name string) string { return strings.TrimSpace(r.FormValue(name)) }

// ClientIP is the address that the request came from, also behind a proxy.
func (r *Request) ClientIP() string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// Link makes a path absolute, for use outside the console.
func (r *Request) Link(path string) string { return r.site.url.String() + path }

// Next is the path in the "next" parameter if it stays on this site, else "/".
func (r *Request) Next() string {
	next := r.FormValue("next")
	// Browsers read a backslash as a slash, and skip tabs and line breaks.
	misleading := strings.ContainsFunc(next, func(c rune) bool { return c == '\\' || unicode.IsControl(c) })
	if misleading || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") {
		return "/"
	}
	return next
}

// Status sets the status of the reply that follows, in place of 200.
func (r *Request) Status(status int) *Request {
	r.status = status
	return r
}

// Render replies with a whole page.
func (r *Request) Render(pages *Pages, file, title string, data any) error {
	return r.Fragment(pages, file, "layout", frame{
		Title: title, Flash: r.takeFlash(), Data: data,
		SignedIn: r.Can(store.Viewer), Member: r.Member, Navigation: r.navigation(),
	})
}

// Fragment replies with one block of a page, for the shared script.
func (r *Request) Fragment(pages *Pages, file, block string, data any) error {
	body, err := pages.execute(file, r.Member.Role, block, data)
	if err != nil {
		return err
	}
	r.send("text/html; charset=utf-8", body)
	return nil
}

// JSON replies with v.
func (r *Request) JSON(v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	r.send("application/json", append(body, '\n'))
	return nil
}

// ReadJSON decodes the body into v, or returns a refusal.
func (r *Request) ReadJSON(v any) error {
	if err := json.NewDecoder(r.Body).Decode(v); err != nil {
		return unreadable(err)
	}
	return nil
}

func (r *Request) send(contentType string, body []byte) {
	r.Writer.Header().Set("Content-Type", contentType)
	r.Writer.WriteHeader(cmp.Or(r.status, http.StatusOK))
	_, _ = r.Writer.Write(body) // a client that has left needs no answer
}

// Redirect sends the browser to a path, where flash, if any, is shown once.
func (r *Request) Redirect(path, flash string) error {
	r.putFlash(flash)
	http.Redirect(r.Writer, r.Request, path, http.StatusSeeOther)
	return nil
}

// Audit records that the member changed something.
func (r *Request) Audit(action, subject string) error {
	return r.site.db.Audit(r.Context(), r.Member, action, subject)
}

type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// Refuse makes an error that is shown to the user as it is. A handler's other
// errors are logged and not shown.
func Refuse(status int, message string) error { return refusal{status, message} }

func unreadable(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Refuse(http.StatusRequestEntityTooLarge, "The request is larger than the limit of 2 MiB.")
	}
	return Refuse(http.StatusBadRequest, "The request cannot be read: "+err.Error())
}

var errNotFound = refusal{http.StatusNotFound, "There is nothing at this address. It may have been removed."}

var ownPages = Templates(embedded)

// Explain returns what the user may read of an error, and logs one that is no refusal.
func (r *Request) Explain(err error) string { return r.refusalFor(err).message }

func (r *Request) refusalFor(err error) refusal {
	refused, ok := errors.AsType[refusal](err)
	switch {
	case ok:
	case errors.Is(err, store.ErrNotFound):
		refused = errNotFound
	default:
		if r.Context().Err() == nil {
			// The pattern is logged, not the path, which may hold a one-time token.
			r.site.log.Error("request failed", "route", r.Pattern, "error", err)
		}
		refused = refusal{http.StatusInternalServerError, "Something went wrong in the console. Its log has the cause."}
	}
	return refused
}

// fail answers with err in the form that the client reads.
func (r *Request) fail(err error) {
	refused := r.refusalFor(err)
	r.status = refused.status
	switch {
	case r.wantsJSON():
		_ = r.JSON(map[string]string{"error": refused.message})
	case r.fromScript():
		r.send("text/plain; charset=utf-8", []byte(refused.message))
	case refused.status == http.StatusUnauthorized && r.Method == http.MethodGet:
		_ = r.Redirect(signInPath(r.URL), "")
	default:
		_ = r.Render(ownPages, "refusal.html", http.StatusText(refused.status), refused.message)
	}
}

func signInPath(wanted *url.URL) string {
	if wanted.RequestURI() == "/" {
		return "/signin"
	}
	return "/signin?next=" + url.QueryEscape(wanted.RequestURI())
}

func (r *Request) isAPI() bool { return strings.HasPrefix(r.URL.Path, "/api/") }

func (r *Request) wantsJSON() bool {
	return r.isAPI() || strings.HasPrefix(r.Header.Get("Accept"), "application/json")
}

func (r *Request) fromScript() bool { return r.Header.Get("X-Fragment") != "" }

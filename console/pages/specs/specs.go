// Package specs is the console's Specs pages and their API.
//
// A spec is its YAML text. Saving makes a version, and applying gives the newest version to docks.
// The editor keeps nothing between requests: the text travels with the page, and the form is a view
// of it that writes back only the controls that changed. To add a control, add a row in form.go.
package specs

import (
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sleevedock/console/flat"
	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
)

var (
	//go:embed templates/*.html
	files embed.FS
	//go:embed specs.js
	script []byte
	//go:embed specs.css
	styles []byte

	pages = web.Templates(files, template.FuncMap{"explain": fleet.Explain})
)

type handlers struct {
	db    *store.DB
	docks *fleet.Fleet
}

// Register adds the routes. No stack's name starts with _, so none is hidden by a route that does.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	h := handlers{db, docks}
	site.Asset("specs.js", script)
	site.Asset("specs.css", styles)

	site.Handle("GET /specs", store.Viewer, h.list)
	site.Handle("GET /specs/_live", store.Viewer, h.liveList)
	site.Handle("GET /specs/{name}", store.Viewer, h.show)
	site.Handle("GET /specs/{name}/live", store.Viewer, h.liveDocks)
	site.Handle("GET /specs/{name}/versions/{version}", store.Viewer, h.version)
	site.Handle("POST /specs/{name}/details", store.Viewer, h.details)

	site.Handle("GET /specs/_new", store.Architect, h.openEditor)
	site.Handle("POST /specs/_new", store.Architect, h.edit)
	site.Handle("GET /specs/{name}/edit", store.Architect, h.openEditor)
	site.Handle("POST /specs/{name}/edit", store.Architect, h.edit)
	site.Handle("POST /specs/{name}/apply", store.Architect, h.apply)
	site.Handle("POST /specs/{name}/remove", store.Architect, h.remove)
	site.Handle("POST /specs/{name}/rollback", store.Architect, h.rollBack)
	site.Handle("POST /specs/{name}/delete", store.Architect, h.delete)

	site.Handle("GET /api/specs", store.Viewer, h.apiList)
	site.Handle("GET /api/specs/{name}", store.Viewer, h.apiShow)
	site.Handle("PUT /api/specs/{name}", store.Architect, h.apiApply)
	site.Handle("DELETE /api/specs/{name}", store.Architect, h.apiDelete)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text returns a spec as it is stored: UTF-8 with plain line ends, however it was saved or sent.
func Text(source []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), source) // neither decoder fails
	text := lineEnds.Replace(string(decoded))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}

// check validates a text as the CLI does, and then with what is shared with it. Name is the stored
// spec's, or empty for a new one.
func check(name, text string, shares flat.Shares) (*flat.Result, spec.Problems) {
	parsed, problems := flat.Flatten(name, text, shares)
	for i, problem := range problems {
		if problem.Field == "name" && strings.HasPrefix(problem.Message, "is missing") {
			problems[i].Message = "is missing" // there is no file here to name it after
		}
	}
	if parsed != nil && name != "" && parsed.Spec.Name != name {
		return nil, append(problems, spec.Problem{
			Field: "name", Message: "cannot change, as the stack's workspace goes by it", Remedy: "write " + name + ", or make a new spec",
		})
	}
	return parsed, problems
}

// save stores a valid version after base, and audits it if it is new.
func (h handlers) save(r *web.Request, v store.SpecVersion, base int) (int, error) {
	v.Author = r.Member.Name
	version, err := h.db.SaveSpec(r.Context(), v, base)
	if err != nil || version == base {
		return version, err
	}
	subject := fmt.Sprintf("%s, version %d", v.Name, version)
	if v.Restores != 0 {
		return version, r.Audit("rolled back spec", fmt.Sprintf("%s, a copy of version %d", subject, v.Restores))
	}
	return version, r.Audit("saved spec", subject)
}

// number reads a version from a request. Anything else is 0, which no version is.
func number(text string) int {
	n, _ := strconv.ParseUint(text, 10, 31)
	return int(n)
}

// refusal words the store's refusal to act: for someone who has not seen the newest version, or
// on a spec that what is shared does not fit.
func refusal(err error) error {
	if broken, ok := errors.AsType[*store.BreakError](err); ok {
		return web.Refuse(http.StatusUnprocessableEntity, "It was not applied: "+broken.Problem.String()+".")
	}
	if errors.Is(err, store.ErrConflict) {
		return web.Refuse(http.StatusConflict, "Someone has saved a newer version of this spec in the meantime. Look at it, then try again.")
	}
	return err
}

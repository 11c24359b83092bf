package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"sleevedock/console/store"
)

//go:embed templates assets
var embedded embed.FS

var roles = map[string]store.Role{"public": store.Public, "viewer": store.Viewer, "architect": store.Architect, "owner": store.Owner}

// Pages are one package's templates, each joined with the layout.
type Pages struct {
	parsed map[edition]func() (*template.Template, error)
}

// An edition is a file as one role sees it: its `can` is fixed when it is parsed.
type edition struct {
	file string
	role store.Role
}

// Templates makes a page of each HTML file in files or its folders, known by
// its base name. A page defines "content", and may define "lead", "crumbs",
// "status", "actions" and "head". Files named _*.html are partials, which every
// page may use. Parsing waits for first use, so other commands start no slower.
func Templates(files fs.FS, funcs ...template.FuncMap) *Pages {
	glob := func(pattern string) []string {
		top, _ := fs.Glob(files, pattern) // only a malformed pattern fails
		below, _ := fs.Glob(files, "*/"+pattern)
		return append(top, below...)
	}
	pages := &Pages{parsed: map[edition]func() (*template.Template, error){}}
	partials := glob("_*.html")
	for _, path := range glob("*.html") {
		name := path[strings.LastIndex(path, "/")+1:]
		for _, role := range roles {
			pages.parsed[edition{name, role}] = sync.OnceValues(func() (*template.Template, error) {
				return parse(files, append(slices.Clone(partials), path), role, funcs)
			})
		}
	}
	return pages
}

func parse(files fs.FS, paths []string, role store.Role, funcs []template.FuncMap) (*template.Template, error) {
	page := template.New("").Funcs(sharedFuncs).Funcs(template.FuncMap{
		"can": func(name string) (bool, error) {
			least, ok := roles[name]
			if !ok {
				return false, fmt.Errorf("no role is named %q", name)
			}
			return role >= least, nil
		},
	})
	for _, more := range funcs {
		page.Funcs(more)
	}
	if _, err := page.ParseFS(embedded, "templates/layout.html", "templates/server.html"); err != nil {
		return nil, err
	}
	return page.ParseFS(files, paths...)
}

// execute renders into memory, so that a fault never leaves half a page.
func (p *Pages) execute(file string, role store.Role, block string, data any) ([]byte, error) {
	parsed, ok := p.parsed[edition{file, role}]
	if !ok {
		return nil, fmt.Errorf("no template is named %q", file)
	}
	page, err := parsed()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.ExecuteTemplate(&out, block, data)
	return out.Bytes(), err
}

// frame is what the layout shows around a page.
type frame struct {
	Title, Flash string
	SignedIn     bool
	Member       store.Member
	Navigation   []destination
	Data         any
}

type destination struct {
	Heading, Path, Label, Icon string
	Current                    bool
}

var destinations = []destination{
	{Path: "/", Label: "Overview", Icon: "home"},
	{Heading: "Build", Path: "/specs", Label: "Specs", Icon: "spec"},
	{Path: "/mcp", Label: "MCP servers", Icon: "server"},
	{Path: "/keys", Label: "Keys", Icon: "key"},
	{Heading: "Operate", Path: "/docks", Label: "Docks", Icon: "dock"},
	{Path: "/runs", Label: "Runs", Icon: "run"},
	{Path: "/observe", Label: "Observe", Icon: "observe"},
	{Heading: "Team", Path: "/members", Label: "Members", Icon: "members"},
	{Path: "/audit", Label: "Audit log", Icon: "audit"},
}

// navigation lists the destinations that the router would let this member open.
func (r *Request) navigation() []destination {
	var open []destination
	heading := ""
	for _, to := range destinations {
		if to.Heading != "" {
			heading = to.Heading
		}
		if !r.Can(r.site.routes["GET "+to.Path]) {
			continue
		}
		to.Heading, heading = heading, ""
		to.Current = r.URL.Path == to.Path || strings.HasPrefix(r.URL.Path, to.Path+"/")
		open = append(open, to)
	}
	return open
}

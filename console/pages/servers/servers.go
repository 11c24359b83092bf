// Package servers is the console's MCP page: the organization's servers, each a card
// that specs copy or have shared, the variables shared with them, and the catalog to add them from.
//
// A card is one item of a spec's mcpServers, and is checked as one. Changing it changes the
// specs that it is shared with, and no copy. The console never contacts a server: a test is done by a dock.
package servers

import (
	"embed"
	"html/template"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
)

//go:embed *.html
var templates embed.FS

//go:embed servers.css
var style []byte

var pages = web.Templates(templates, template.FuncMap{"roles": spec.Roles})

type handlers struct {
	db    *store.DB
	docks *fleet.Fleet
}

// Register adds the routes.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	h := handlers{db, docks}
	site.Handle("GET /mcp", store.Viewer, h.list)
	site.Handle("GET /mcp/new", store.Architect, h.newForm)
	site.Handle("POST /mcp", store.Architect, h.add)
	site.Handle("GET /mcp/{id}", store.Viewer, h.show)
	site.Handle("GET /mcp/{id}/edit", store.Architect, h.editForm)
	site.Handle("POST /mcp/{id}", store.Architect, h.update)
	site.Handle("POST /mcp/{id}/remove", store.Architect, h.remove)
	site.Handle("POST /mcp/{id}/test", store.Architect, h.test)
	site.Handle("POST /mcp/{id}/share", store.Architect, h.share)
	site.Handle("POST /mcp/own-servers", store.Owner, h.switchOwnServers)
	site.Handle("GET /mcp/variables", store.Viewer, h.variables)
	site.Handle("POST /mcp/variables", store.Architect, h.setVariable)
	site.Handle("POST /mcp/variables/remove", store.Architect, h.removeVariable)
	site.Asset("servers.css", style)
}

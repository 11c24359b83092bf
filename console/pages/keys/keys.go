// Package keys is the console's Keys page, and the API behind `dock key set --console`.
//
// A value never comes here. seal.js, or the command, seals it to each chosen dock with
// its destinations inside, and this package passes the boxes on. What it shows of a key
// is what the docks report. Other pages ask a [Ring] which docks have one.
package keys

import (
	"embed"
	"io/fs"
	"path"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

//go:embed *.html
var templates embed.FS

//go:embed seal.js key-form.js keys.css noble/noble.js noble/noble-license.txt
var assets embed.FS

var pages = web.Templates(templates)

type handlers struct {
	db    *store.DB
	docks *fleet.Fleet
}

// Register adds the routes and the scripts.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	h := handlers{db, docks}
	site.Handle("GET /keys", store.Viewer, h.list)
	site.Handle("GET /keys/list", store.Viewer, h.liveList)
	site.Handle("GET /keys/set", store.Architect, h.form)
	site.Handle("POST /keys/check", store.Architect, h.check)
	site.Handle("POST /keys", store.Architect, h.setFromPage)
	site.Handle("POST /keys/remove", store.Architect, h.remove)
	site.Handle("GET /api/keys/docks", store.Viewer, h.recipients)
	site.Handle("POST /api/keys", store.Architect, h.setFromAPI)

	// Embedded files cannot fail to be read.
	_ = fs.WalkDir(assets, ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			content, _ := assets.ReadFile(name)
			site.Asset(path.Base(name), content)
		}
		return nil
	})
}

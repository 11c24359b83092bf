package console

import (
	"sleevedock/console/fleet"
	"sleevedock/console/manage"
	"sleevedock/console/pages/docks"
	"sleevedock/console/pages/home"
	"sleevedock/console/pages/keys"
	"sleevedock/console/pages/members"
	"sleevedock/console/pages/observe"
	"sleevedock/console/pages/runs"
	"sleevedock/console/pages/servers"
	"sleevedock/console/pages/specs"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

// sections add the pages and API routes. Each route also has a line in testdata/routes.txt.
var sections = []func(*web.Site, *store.DB, *fleet.Fleet){
	home.Register,
	docks.Register,
	specs.Register,
	servers.Register,
	keys.Register,
	members.Register,
	observe.Register,
	runs.Register,
	manage.Register,
}

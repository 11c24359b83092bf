package manage

import (
	"cmp"
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/console/pages/keys"
	"sleevedock/console/pages/servers"
	"sleevedock/console/store"
	"sleevedock/dock/link"
)

func allTools() []tool {
	return []tool{
		newTool("mcp_servers_get", "Lists the team's MCP servers with their ids, sharing and keys, the docks with their public keys, "+
			"and whether own servers are allowed.", mcp.ToolAnnotations{ReadOnlyHint: true}, caller.get),
		newTool("mcp_server_set", "Adds a server or, given an id, changes one and keeps what is left out. Needs an Architect's key, "+
			"or an Owner's for what is shared with the organization. Docks take the change between runs.", mcp.ToolAnnotations{}, caller.set),
		newTool("mcp_server_remove", "Removes a server, also from the specs that it is shared with. Copies in specs, and its keys, stay. "+
			"Needs an Architect's key, or an Owner's if it is shared with the organization.", mcp.ToolAnnotations{}, caller.remove),
		newTool("mcp_settings_set", "Allows or forbids, for the organization, the servers that a spec with ownServers takes from its "+
			"workspace. Needs an Owner's key.", mcp.ToolAnnotations{IdempotentHint: true}, caller.setSettings),
		newTool("mcp_server_test", "Has a dock connect to a server and list its tools before any filter, or say why it cannot. What it returns was written "+
			"by that server. Needs an Architect's key.", mcp.ToolAnnotations{DestructiveHint: new(false)}, caller.test),
	}
}

// read returns a card that the caller may change. A revision of zero stands for the newest.
func (c caller) read(ctx context.Context, id string, revision int) (store.ServerCard, error) {
	if err := c.actor.May(nil); err != nil {
		return store.ServerCard{}, err
	}
	card, err := c.db.Server(ctx, id)
	if err == nil && revision != 0 && revision != card.Revision {
		err = store.ErrConflict
	}
	return card, err
}

type change struct {
	ID       string   `json:"id,omitempty" jsonschema:"of the server to change; leave it out to add one"`
	Revision int      `json:"revision,omitempty" jsonschema:"if given, the change is refused unless this is still the newest"`
	Server   string   `json:"server,omitempty" jsonschema:"one item of a spec's mcpServers, as YAML or JSON text: name, then url and headers, or command, args, env and egress. Name a secret as {secretRef: NAME}, and never write its value."`
	Sharing  *scope   `json:"sharing,omitempty"`
	Secrets  []secret `json:"secrets,omitempty" jsonschema:"sealed values for the server's secretRefs; each replaces any key of its name"`
}

func (c caller) set(ctx context.Context, in change) (_ server, err error) {
	var was store.ServerCard
	if in.ID == "" {
		err = c.actor.May(nil)
	} else {
		was, err = c.read(ctx, in.ID, in.Revision)
	}
	if err != nil {
		return server{}, err
	}
	now := was
	if now.Entry = cmp.Or(in.Server, was.Entry); now.Entry == "" {
		return server{}, invalid("Give a server to add, or the id of one to change.")
	}
	if in.Sharing != nil {
		if now.Sharing, err = in.Sharing.rule(was.Sharing); err != nil {
			return server{}, err
		}
	}
	sealed, err := c.checkSecrets(ctx, in.Secrets, now.Entry)
	if err != nil {
		return server{}, err
	}
	if in.ID == "" {
		now.ID, err = c.actor.AddServer(ctx, now)
	} else {
		err = c.actor.UpdateServer(ctx, was, now)
	}
	if err != nil {
		return server{}, err
	}
	for _, key := range sealed {
		if err := keys.Set(c.request, c.db, c.docks, key); err != nil {
			return server{}, invalid("The server was saved, but the secret " + key.Name + " and any after it were not set. " + c.explain(err))
		}
	}
	if now, err = c.db.Server(ctx, now.ID); err != nil {
		return server{}, err
	}
	ring, err := keys.ReadRing(ctx, c.db)
	return describe(now, ring), err
}

type removal struct {
	ID       string `json:"id"`
	Revision int    `json:"revision,omitempty" jsonschema:"if given, the removal is refused unless this is still the newest"`
}

type removed struct {
	Removed string `json:"removed"`
}

func (c caller) remove(ctx context.Context, in removal) (removed, error) {
	card, err := c.read(ctx, in.ID, in.Revision)
	if err != nil {
		return removed{}, err
	}
	return removed{card.Name}, c.actor.RemoveServer(ctx, card)
}

type settings struct {
	OwnServers *bool `json:"ownServers"`
}

func (c caller) setSettings(ctx context.Context, in settings) (settings, error) {
	if in.OwnServers == nil {
		return in, invalid("Give ownServers, as true or false.")
	}
	return in, c.actor.AllowOwnServers(ctx, *in.OwnServers)
}

type trial struct {
	ID string `json:"id"`
}

type verdict struct {
	Connected bool        `json:"connected"`
	Dock      string      `json:"dock"`
	Tools     []link.Tool `json:"tools,omitempty"`
	Fault     *link.Fault `json:"fault,omitempty"`
	Code      link.Code   `json:"code,omitempty"`
	Stderr    string      `json:"stderr,omitempty"`
}

func (c caller) test(_ context.Context, in trial) (verdict, error) {
	if err := c.actor.May(nil); err != nil {
		return verdict{}, err
	}
	dock, got, err := servers.Test(c.request, c.db, c.docks, in.ID)
	return verdict{got.Fault == nil, dock, got.Tools, got.Fault, got.Code, got.Stderr}, err
}

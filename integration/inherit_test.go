package integration

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"sleevedock/dock/link"
)

// awaitCode waits until the console has heard this code for a stack.
func (c *team) awaitCode(t *testing.T, name string, code link.Code) {
	t.Helper()
	eventually(t, name+" has the code "+string(code), func() bool {
		return slices.ContainsFunc(c.onlyDock(t).Status.Stacks, func(s link.StackStatus) bool { return s.Name == name && s.Code == code })
	})
}

func TestAConsolesSpecTakesALocalNameButNotItsFiles(t *testing.T) {
	t.Parallel()
	for when, handsOver := range map[string]bool{"by default": false, "with controlLocal": true} {
		t.Run(when, func(t *testing.T) {
			c, d := newTeam(t, ""), newDock(t)
			d.configure(t, "console: { controlLocal: %t }", handsOver)
			id, s := c.join(t, d), stack{d, "notes"}
			s.apply(t, "egress: []")
			s.call(t, "write_file", `{"path": "diary", "content": "mine"}`)
			c.sendSpec(t, s.name, "egress: []")
			c.awaitCode(t, s.name, link.CodeLocalName)

			d.run(t, "remove", s.name)
			if handsOver {
				c.awaitStack(t, s.name, link.Ready)
				contains(t, s.call(t, "list_files", `{}`), "diary")
				return
			}
			c.awaitCode(t, s.name, link.CodeLocalWorkspace)
			contains(t, c.get(t, "/specs/"+s.name), "left its workspace")
			contains(t, c.get(t, "/docks/"+id+"/details?stack="+s.name), "dock remove notes --purge")

			d.run(t, "remove", s.name, "--purge")
			c.awaitStack(t, s.name, link.Ready)
			lacks(t, s.call(t, "list_files", `{}`), "diary")
		})
	}
}

func TestAConsolesStackIsNeverAdvisedToMakeALocalKey(t *testing.T) {
	t.Parallel()
	c, d := newTeam(t, ""), newDock(t)
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(refusing.Close)
	d.allowConsole(t, refusing.URL)
	id := c.join(t, d)
	c.sendKey(t, "stale", canary(), refusing.URL)
	c.sendKey(t, "elsewhere", canary(), "https://api.example.com")
	const spec = `
egress: []
model: { provider: openai, name: m, baseURL: %[1]q, key: { secretRef: %[2]s } }
mcpServers: [{ name: far, url: %[1]q, headers: { Authorization: { secretRef: %[2]s } } }]
`
	for _, key := range []string{"unset", "elsewhere", "stale"} {
		c.sendSpec(t, "advised", spec, refusing.URL, key)
		c.awaitStack(t, "advised", link.Degraded)
		for _, said := range []string{c.get(t, "/docks/"+id+"/details?stack=advised"), d.run(t, "status"), d.try(t, "ask", "advised", "Hello.").all()} {
			contains(t, said, "Keys page")
			lacks(t, said, "dock key set")
		}
	}
}

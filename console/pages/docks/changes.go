package docks

import (
	"fmt"
	"net/http"
	"strings"

	"sleevedock/console/web"
	"sleevedock/dock/link"
)

type diffLine struct{ Class, Text string }

func diffLines(unified string) (lines []diffLine) {
	classes := map[byte]string{'+': "add", '-': "del", '@': "gap"}
	for line := range strings.Lines(unified) {
		lines = append(lines, diffLine{classes[line[0]], strings.TrimSuffix(line, "\n")})
	}
	return lines
}

func (s section) changes(r *web.Request) error {
	to, err := s.target(r)
	if err != nil {
		return err
	}
	list, err := s.docks.ToolChanges(r.Context(), to.DockID, to.ServerName)
	if err != nil {
		return to.failed(r, "The changes cannot be shown", err)
	}
	return r.Render(pages, "changes.html", "Changed tools of "+to.Server, struct {
		target
		link.ToolChangeList
	}{to, list})
}

// accept pins the definitions that were on the page, and none that came later.
func (s section) accept(r *web.Request) error {
	to, err := s.target(r)
	if err != nil {
		return err
	}
	shown := r.PostForm["digest"]
	if len(shown) == 0 {
		return web.Refuse(http.StatusBadRequest, "The request names no change. Open the server's changed tools, and accept them there.")
	}
	if _, err := s.docks.AcceptTools(r.Context(), to.DockID, link.AcceptToolsRequest{ServerName: to.ServerName, Digests: shown}); err != nil {
		return to.failed(r, "The changes were not accepted", err)
	}
	if err := r.Audit("accepted changed tools", fmt.Sprintf("%d of %s", len(shown), to)); err != nil {
		return err
	}
	return r.Redirect(to.Back, "Accepted the changes to "+to.Server+".")
}

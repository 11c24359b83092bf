package runs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"

	"sleevedock/console/fleet"
	"sleevedock/console/web"
	"sleevedock/dock/link"
)

const approvalsPath = "/runs/approvals"

func approvalPath(dockID, id string) string {
	return approvalsPath + "/" + dockID + "/" + url.PathEscape(id)
}

// A queue is the calls that wait on one dock.
type queue struct {
	Dock      fleet.Dock
	Approvals []link.Approval
	Trouble   *trouble
	Local     int // how many more wait in stacks that the console may not use
}

// approvals asks only the docks that have reported a waiting call, and all of them at once.
func (s section) approvals(r *web.Request) error {
	docks, err := s.docks.Docks(r.Context())
	if err != nil {
		return err
	}
	docks = slices.DeleteFunc(docks, func(dock fleet.Dock) bool {
		return !slices.ContainsFunc(dock.Status.Stacks, func(s link.StackStatus) bool { return s.Approvals > 0 })
	})
	queues, errs := make([]queue, len(docks)), make([]error, len(docks))
	var asking sync.WaitGroup
	for i, dock := range docks {
		asking.Go(func() {
			list, err := s.docks.Approvals(r.Context(), dock.ID, link.ApprovalsRequest{})
			queues[i] = queue{Dock: dock, Approvals: list.Approvals, Local: withheld(dock, list.Approvals)}
			queues[i].Trouble, errs[i] = explain(dock.Name, err)
		})
	}
	asking.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	queues = slices.DeleteFunc(queues, func(q queue) bool { return q.Trouble == nil && len(q.Approvals)+q.Local == 0 })
	return show(r, "approvals.html", "Runs", queues)
}

func withheld(dock fleet.Dock, listed []link.Approval) (count int) {
	for _, stack := range dock.Status.Stacks {
		if stack.Local && !slices.ContainsFunc(listed, func(a link.Approval) bool { return a.Stack == stack.Name }) {
			count += stack.Approvals
		}
	}
	return count
}

// approval is a page of its own, and not live, so that nothing moves under the buttons.
func (s section) approval(r *web.Request) error {
	const title = "Approve this call?"
	dock, err := s.docks.Dock(r.Context(), r.PathValue("dock"))
	if err != nil {
		return err
	}
	list, err := s.docks.Approvals(r.Context(), dock.ID, link.ApprovalsRequest{})
	if err != nil {
		return refuse(r, title, dock.Name, approvalsPath, err)
	}
	i := slices.IndexFunc(list.Approvals, func(a link.Approval) bool { return a.ID == r.PathValue("id") })
	if i < 0 {
		return web.Refuse(http.StatusNotFound, "That call is no longer waiting. It was decided, timed out, or lost its caller.")
	}
	return r.Render(pages, "approval.html", title, struct {
		link.Approval
		Dock fleet.Dock
	}{list.Approvals[i], dock})
}

func (s section) decide(r *web.Request) error {
	verdict := r.Field("verdict")
	if verdict != "approve" && verdict != "deny" {
		return web.Refuse(http.StatusBadRequest, "Choose Approve or Deny.")
	}
	dock, err := s.docks.Dock(r.Context(), r.PathValue("dock"))
	if err != nil {
		return err
	}
	decision := link.Decision{ID: r.PathValue("id"), Allow: true, By: r.Member.Email}
	done := "approved"
	if verdict == "deny" {
		decision.Allow, decision.Reason, done = false, r.Field("reason"), "denied"
	}
	call, err := s.docks.Decide(r.Context(), dock.ID, decision)
	if err != nil {
		return refuse(r, "Approval", dock.Name, approvalsPath, err)
	}
	if err := r.Audit(done+" call", fmt.Sprintf("%.64s/%.128s in %.64s on %s", call.Server, call.Tool, call.Stack, dock.Name)); err != nil {
		return err
	}
	flash := "The call was " + done + "."
	if call.Run != "" {
		return r.Redirect(runPath(dock.ID, call.Run), flash)
	}
	return r.Redirect(approvalsPath, flash)
}

// mostIndent bounds length times depth, which is what indenting costs.
const mostIndent = 1 << 24

// unescapeMarkup undoes what encoding did on the link, which makes a shell command hard to read.
var unescapeMarkup = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// readable lays out JSON for a person to judge. It escapes the characters that are
// invisible or reorder others, so what is approved is what was seen.
func readable(arguments json.RawMessage) string {
	var indented bytes.Buffer
	depthAtMost := bytes.Count(arguments, []byte("{")) + bytes.Count(arguments, []byte("["))
	if len(arguments)*depthAtMost <= mostIndent && json.Indent(&indented, arguments, "", "  ") == nil {
		arguments = indented.Bytes()
	}
	var text strings.Builder
	for _, c := range unescapeMarkup.Replace(string(arguments)) {
		if c == '\n' || unicode.IsPrint(c) && !unicode.In(c, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			text.WriteRune(c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

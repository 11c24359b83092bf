package docks

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"sleevedock/console/fleet"
	"sleevedock/console/web"
	"sleevedock/dock/link"
)

// A target is the server that a request is about, and the page to go Back to.
type target struct {
	DockID, DockName string
	link.ServerName
	Back string
}

func (t target) String() string { return fmt.Sprintf("%s of %s, on %s", t.Server, t.Stack, t.DockName) }

// target accepts only names that the dock has reported, as they go into the audit log.
func (s section) target(r *web.Request) (target, error) {
	dock, err := s.docks.Dock(r.Context(), r.PathValue("id"))
	if err != nil {
		return target{}, err
	}
	to := target{dock.ID, dock.Name, link.ServerName{Stack: r.Field("stack"), Server: r.Field("server")}, "/docks/" + dock.ID}
	if r.Field("next") != "" {
		to.Back = r.Next()
	}
	for _, stack := range dock.Status.Stacks {
		if stack.Name == to.Stack && slices.ContainsFunc(stack.Servers, func(server link.ServerStatus) bool { return server.Name == to.Server }) {
			return to, nil
		}
	}
	return to, web.Refuse(http.StatusNotFound, "The dock runs no such server. Choose one on the dock's page.")
}

// failed shows a dock's fault, which is kept out of the log as it may quote an issuer or a server.
func (t target) failed(r *web.Request, title string, err error) error {
	if errors.Is(err, fleet.ErrOffline) {
		err = &link.Fault{Message: err.Error(), Remedy: "try again when it is back"}
	}
	fault, ok := errors.AsType[*link.Fault](err)
	if !ok {
		return err
	}
	return r.Status(http.StatusConflict).Render(pages, "failed.html", title, struct {
		target
		Fault *link.Fault
	}{t, fault})
}

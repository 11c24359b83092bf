package fleet

import "sleevedock/dock/link"

// A Server is a server's status together with where it runs, for the "server-controls" template.
type Server struct {
	link.ServerStatus
	DockID, Stack string
	Usable        bool   // the dock is online, and lets the console use the stack
	Back          string // the page that shows it
}

// Server places one server of one of the dock's stacks.
func (d Dock) Server(stack link.StackStatus, server link.ServerStatus, back string) Server {
	return Server{server, d.ID, stack.Name, d.Online && (!stack.Local || stack.Controlled), back}
}

package mcpclient

// doze puts a lazy server that no call has asked for yet into the state Idle,
// and reports whether it did. A session that has just listed the tools may be given.
func (c *Client) doze(listed *session) (dozing bool) {
	c.update(func() {
		if dozing = c.config.Lazy && !c.called; !dozing {
			return
		}
		c.status = Status{State: Idle, Tools: c.status.Tools}
		if listed != nil {
			c.ended++
			c.status.Tools, c.status.Listed = listed.tools.Load().sorted, true
		}
	})
	return dozing
}

// awaitCall returns once a call wants the server, or the client is closed.
func (c *Client) awaitCall() {
	select {
	case <-c.firstCall:
		c.update(func() { c.status.State = Starting })
	case <-c.ctx.Done():
	}
}

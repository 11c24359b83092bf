package packages

// LaunchFor is Launch for another command with the same Key, which may run another program.
func (c *Candidate) LaunchFor(command Command) (Launch, error) { return c.record.launch(command) }

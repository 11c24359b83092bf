package check

import "slices"

// A Level says how sure a finding is to stop a server.
type Level string

// The levels of a Finding.
const (
	Error     Level = "error"     // it will fail, or a dock will refuse it
	Warning   Level = "warning"   // it may fail
	Unchecked Level = "unchecked" // it could not be looked up
)

// A Finding is one reason why a server may not be fit to run. Its text is one printable line.
type Finding struct {
	Server  string `json:"server,omitempty"` // empty for the spec as a whole
	Check   string `json:"check"`            // a fixed word, such as "pin"; docs/check.md lists them
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// HasErrors reports whether any finding is an Error.
func HasErrors(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Error })
}

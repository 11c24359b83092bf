package link

// Done answers a request that has nothing to report.
type Done struct{}

// A ServerName is one server of a stack that runs.
type ServerName struct {
	Stack  string `json:"stack"`
	Server string `json:"server"`
}

// BeginSignInRequest starts a sign-in that will bring a browser back to RedirectURI.
type BeginSignInRequest struct {
	ServerName
	RedirectURI string `json:"redirectUri"`
}

// A Consent is where to send the browser, and the State that it will come back with.
// The PKCE verifier stays on the dock, so the console can do nothing with a code.
type Consent struct {
	URL   string `json:"url"`
	State string `json:"state"`
}

// FinishSignInRequest hands over the URL that the browser came back to, code and all.
type FinishSignInRequest struct {
	ServerName
	URL string `json:"url"`
}

// CheckRequest asks what stands in the way of a spec's servers. The dock starts nothing.
type CheckRequest struct {
	Stack  string `json:"stack"` // the spec's name, if its source gives none
	Source []byte `json:"source"`
}

// FindingList holds what `dock check` would print.
type FindingList struct {
	Findings []Finding `json:"findings"`
}

// A Finding is one reason why a server, or with no Server the spec, may not be fit to run.
type Finding struct {
	Server  string `json:"server,omitempty"`
	Level   string `json:"level"` // error, warning or unchecked
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// ToolChangeList holds a server's tools that differ from those pinned.
type ToolChangeList struct {
	Changes []ToolChange `json:"changes"`
}

// A ToolChange is a whole unified diff, from a tool's pinned definition to the one that Digest names.
type ToolChange struct {
	Tool     string `json:"tool"`
	Added    bool   `json:"added,omitempty"`
	Withheld bool   `json:"withheld,omitempty"`
	Diff     string `json:"diff"`
	Digest   string `json:"digest"`
}

// AcceptToolsRequest pins the definitions that a person was shown, or none if any has changed again.
type AcceptToolsRequest struct {
	ServerName
	Digests []string `json:"digests"`
}

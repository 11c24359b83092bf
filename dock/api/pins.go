package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"sleevedock/internal/printable"
)

// A ToolChange is a tool whose definition is not the one that was pinned. Its
// text is masked, and spells out any character that a reader could not see.
type ToolChange struct {
	Tool     string `json:"tool"`
	Added    bool   `json:"added,omitzero"`    // no definition of this name was pinned
	Withheld bool   `json:"withheld,omitzero"` // by pinTools
	// Diff is a unified diff, from the pinned definition to the present one.
	Diff string `json:"diff"`
	// Digest names the present definition, to accept it by. It is empty if Diff was cut short.
	Digest string `json:"digest,omitzero"`
}

// Heading says what happened to the tool.
func (c ToolChange) Heading() string {
	what, effect := "has changed", "is in use"
	if c.Added {
		what = "is new"
	}
	if c.Withheld {
		effect = "is withheld"
	}
	return fmt.Sprintf("tool %s %s, and %s", printable.Line(c.Tool), what, effect)
}

// Lines is a heading, and then the diff.
func (c ToolChange) Lines() []string {
	lines := []string{c.Heading() + "; review it with `dock accept`"}
	for line := range strings.Lines(c.Diff) {
		lines = append(lines, printable.Line(strings.TrimSuffix(line, "\n")))
	}
	if c.Digest == "" {
		lines = append(lines, "(cut short; `dock accept` shows all of it)")
	}
	return lines
}

// ServerChanges are the changed and new tools of one server.
type ServerChanges struct {
	Server  string       `json:"server"`
	Changes []ToolChange `json:"changes"`
}

// Changes lists, for each of a stack's servers, what awaits acceptance. No diff is cut.
func (c *Client) Changes(ctx context.Context, stack string) ([]ServerChanges, error) {
	return exchange[[]ServerChanges](ctx, c, http.MethodGet, about("/stack/changes", stack), none{})
}

// Accept pins the definitions that the changes' digests name, or none if any has changed again.
func (c *Client) Accept(ctx context.Context, stack string, shown ServerChanges) error {
	request := ServerChanges{Server: shown.Server}
	for _, change := range shown.Changes {
		request.Changes = append(request.Changes, ToolChange{Digest: change.Digest})
	}
	_, err := exchange[none](ctx, c, http.MethodPost, about("/stack/accept", stack), request)
	return err
}

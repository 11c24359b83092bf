package api

import (
	"context"
	"io"
	"net/http"
)

// Workspaces returns every workspace as one tar stream, for a backup. The rest of a backup
// is not served: whoever can open the socket need not be able to read the identity.
func (c *Client) Workspaces(ctx context.Context) (io.ReadCloser, error) {
	return c.send(ctx, http.MethodGet, "/workspaces", nil)
}

package dock

import (
	"strings"
	"testing"
)

func TestASilentServerThatAnnouncesAPortIsToldToUseStdio(t *testing.T) {
	for said, http := range map[string]bool{
		"MCP server listening on port 3000":              true,
		"INFO: Uvicorn running on http://127.0.0.1:8000": true,
		"Listening on :8080":                             true,
		"Server running on stdio":                        false,
		"Started at 10:15:00":                            false,
	} {
		if cause, remedy := explainSilence(said); strings.Contains(remedy, "stdio") != http || !strings.Contains(cause, said) {
			t.Errorf("after %q: %s; %s", said, cause, remedy)
		}
	}
}

// Package survey runs well-known published MCP servers in a real dock, with no
// network and made-up keys, and writes docs/servers.md from what it saw.
//
//	go test -count=1 -timeout 30m ./integration/survey -survey
//
// testdata/servers.yaml says how to start each server, which call to make, and what
// must come of it. The page is written only if every server did as its entry says.
// To work on one entry, keep the installs and name it:
//
//	go test ./integration/survey -survey -home /tmp/survey -run Survey/servers/tavily -v
package survey

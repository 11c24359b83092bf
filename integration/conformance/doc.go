// Package conformance tests Dock's MCP client, behind the call path, against the
// MCP project's conformance suite and its everything server. The scenarios that
// Dock fails on purpose are the table of exceptions in suite_linux_test.go.
package conformance

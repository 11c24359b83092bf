// Package version says which release of Dock a program is.
package version

// release is set by the build, with -ldflags=-X.
var release = "dev"

// String returns the release, or "dev" for a build that names none.
func String() string { return release }

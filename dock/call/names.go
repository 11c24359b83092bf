package call

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
)

// MaxNameLength bounds a listed name. Claude Code puts a prefix of its own before it.
const MaxNameLength = maxName - len("mcp__dock__")

const (
	maxName     = 64 // what the model APIs accept
	digestBytes = 4
	maxStem     = MaxNameLength - len("_") - 2*digestBytes
)

// listedName returns prefix + tool where that is legal and free. Any other
// name ends in a digest of the original, so that it stays the same as other
// tools come and go, and a call never lands on a look-alike.
func listedName(prefix, tool string, taken func(string) bool) string {
	name := prefix + tool
	if name != "" && len(name) <= MaxNameLength && legal(name) == name && !taken(name) {
		return name
	}
	for attempt := 0; ; attempt++ {
		digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", prefix, tool, attempt))
		if altered := fmt.Sprintf("%s_%x", stem(legal(name)), digest[:digestBytes]); !taken(altered) {
			return altered
		}
	}
}

// claim ranks servers whose tools would get the same name: the built-in tools
// keep theirs, and after them the longest prefix.
func claim(prefix string) int {
	if prefix == "" {
		return math.MaxInt
	}
	return len(prefix)
}

// stem is the part of a name that is kept when it is altered.
func stem(name string) string { return name[:min(len(name), maxStem)] }

// eventName keeps a server from passing free text into events as a tool's name.
func eventName(tool string) string {
	name := legal(tool)
	return name[:min(len(name), maxName)]
}

func legal(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

package sealing

import (
	"bytes"
	"regexp"
)

const (
	keyOpening = "-----BEGIN "
	// A key's body is runs of base64, with room between them for headers, escapes and a logger's prefixes.
	minKeyRun = 40
	maxKeyGap = 200
	maxKeyTag = 64 // its first or last line
)

var (
	keyHeader = regexp.MustCompile(keyOpening + `[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`)
	keyFooter = regexp.MustCompile(`^-----END [A-Z0-9 ]*-----`)
)

// A keyBlock is what follows keyOpening in a text.
type keyBlock struct {
	length int  // zero unless it is a private key with a body: a program may name the header alone
	open   bool // more text could make it longer
}

// readKeyBlock takes a key that was cut short as far as it goes.
func readKeyBlock(s []byte) (block keyBlock) {
	header := keyHeader.FindIndex(s[:min(len(s), maxKeyTag)])
	if header == nil || header[0] != 0 {
		return block
	}
	run, last := 0, header[1]
	for at := last; at-run-last <= maxKeyGap; at++ {
		switch {
		case at == len(s):
			block.open = true
			return block
		case isAlphanumeric(s[at]) || s[at] == '+' || s[at] == '/' || s[at] == '=':
			if run++; run >= minKeyRun {
				last, block.length = at+1, at+1
			}
		case bytes.HasPrefix(s[at:], []byte("-----")):
			if footer := keyFooter.Find(s[at:min(len(s), at+maxKeyTag)]); footer != nil && block.length > 0 {
				block.length = at + len(footer)
			}
			return block
		default:
			run = 0
		}
	}
	return block
}

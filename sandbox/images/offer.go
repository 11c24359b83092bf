package images

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

// An Offer is the versions of a language that a library with no named image could give.
type Offer struct {
	Versions []string // in the order that they are tried
	Summary  string   // for people: "20.20.2 on this machine, 24.x in the default image"
}

// Platform gives the architecture and libc of the images that are packed here. The default ones have glibc.
func Platform() (arch, libc string) {
	if _, err := os.Stat("/etc/alpine-release"); err == nil {
		return runtime.GOARCH, "musl"
	}
	return runtime.GOARCH, "glibc"
}

// Offered looks at the machine's installations of Node or Python. It needs no engine.
func Offered(ctx context.Context, kind Kind) Offer {
	r := recipes[kind]
	var offer Offer
	for found := range r.find(ctx) {
		if found.fault == nil && !slices.Contains(offer.Versions, found.version) {
			offer.Versions = append(offer.Versions, found.version)
		}
	}
	if len(offer.Versions) > 0 {
		offer.Summary = strings.Join(offer.Versions, ", ") + " on this machine, "
	}
	series, _, _ := strings.Cut(r.series, ".%d")
	offer.Summary += series + ".x in the default image"
	for n := 99; n >= 0; n-- {
		offer.Versions = append(offer.Versions, fmt.Sprintf(r.series, n))
	}
	return offer
}

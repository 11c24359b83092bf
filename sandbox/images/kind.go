package images

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"sleevedock/internal/printable"
	"sleevedock/sandbox"
)

// A Kind says which programs an image has on its PATH.
type Kind string

// The kinds of runtime. A packed Node or Python image also has all that Base has.
const (
	Base   Kind = "sleeve" // a shell, common utilities and git
	Node   Kind = "node"   // node and npm
	Python Kind = "python" // python, python3 and uv
)

// A recipe says how to get one kind of image.
type recipe struct {
	title   string
	install string // what a user would install to have it on the machine
	find    func(context.Context) iter.Seq[installation]
	probe   string // a shell script that prints the version, and fails unless the programs work
	public  string // the image to pull where the machine has nothing that fits
	series  string // the versions that public may hold, with %d for the number that moves
}

var recipes = map[Kind]recipe{
	Base: {
		title:   "shell",
		install: "git",
		find:    findBase,
		probe:   "ls / >/dev/null; if command -v git >/dev/null; then git init -q /tmp/probe; fi",
		public:  "docker.io/library/buildpack-deps:trixie-scm",
	},
	Node: {
		title:   "Node",
		install: "Node with npm (https://nodejs.org)",
		find:    nodeSearch.installations,
		probe:   `npm --version >/dev/null; node -p 'Headers.name; new Intl.Collator; require("tls").createSecureContext(); process.versions.node'`,
		public:  "docker.io/library/node:24-trixie-slim",
		series:  "24.%d.0",
	},
	Python: {
		title:   "Python",
		install: "Python and uv (https://docs.astral.sh/uv)",
		find:    pythonSearch.installations,
		probe:   `uv --version >/dev/null; python -c ''; python3 -c 'import asyncio, ssl, sys, zlib; print("%d.%d.%d" % sys.version_info[:3])'`,
		public:  "ghcr.io/astral-sh/uv:python3.12-trixie",
		series:  "3.12.%d",
	},
}

// publicMayFit spares a download that could not help.
func (r recipe) publicMayFit(want Want) bool {
	for n := range 100 {
		if r.series == "" || want.fits(fmt.Sprintf(r.series, n)) {
			return true
		}
	}
	return false
}

// An unusableError says that the fault is in one installation or image, so another may serve.
type unusableError struct{ error }

func (e unusableError) Unwrap() error { return e.error }

// probe proves an image by running its programs, and gives its language's version.
func (l *Library) probe(ctx context.Context, kind Kind, runtime Runtime) (string, error) {
	var stdout, stderr head
	err := sandbox.Run(ctx, l.engine,
		sandbox.Policy{Name: "probe/" + string(kind), Image: runtime.Image, Limits: sandbox.DefaultLimits},
		sandbox.Program{Args: []string{"/bin/sh", "-ec", recipes[kind].probe}, Env: runtime.Env, Dir: "/", Stderr: &stderr},
		nil, &stdout)
	if _, exited := errors.AsType[*sandbox.ExitError](err); exited {
		return "", unusableError{fmt.Errorf("it does not run in a sandbox (%w): %s", err, printable.Line(string(stderr)))}
	}
	return printable.Line(strings.TrimSpace(string(stdout))), err
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 1000-len(*h))]...)
	return len(p), nil
}

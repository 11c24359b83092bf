package enginetest

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/sandbox"
)

// SubjectImage is the id under which [ImportSubject] stores its image.
const SubjectImage = "subject"

var buildSubject = sync.OnceValues(func() (string, error) { return build("sleevedock/internal/testkit/enginetest/subject") })

// ImportSubject stores an image that holds the test program /bin/subject, no
// mount points, and an /etc/resolv.conf that is a dangling link.
func ImportSubject(t testing.TB, engine sandbox.Engine) {
	t.Helper()
	must(t, engine.ImportImage(t.Context(), SubjectImage, archive(t,
		subjectEntry(t),
		entry{tar.Header{Name: "open/", Typeflag: tar.TypeDir, Mode: 0o777}, ""},
		entry{tar.Header{Name: "etc/resolv.conf", Typeflag: tar.TypeSymlink, Linkname: "/run/resolv.conf"}, ""},
	)))
}

func subjectEntry(t testing.TB) entry {
	path, err := buildSubject()
	must(t, err)
	program, err := os.ReadFile(path)
	must(t, err)
	return entry{tar.Header{Name: "bin/subject", Mode: 0o755}, string(program)}
}

// Suite checks, with real containers, what every engine promises.
func Suite(t *testing.T, engine sandbox.Engine) {
	ImportSubject(t, engine)
	for name, group := range map[string]func(*testing.T, rig){
		"program":     testProgram,
		"ending":      testEnding,
		"confinement": testConfinement,
		"limits":      testLimits,
		"network":     testNetwork,
		"volumes":     testVolumes,
		"space":       testSpace,
		"images":      testImages,
	} {
		t.Run(name, func(t *testing.T) {
			group(t, rig{engine: engine, policy: sandbox.Policy{Name: "suite/" + name, Image: SubjectImage}})
		})
	}
}

// A rig runs the subject. Tests change a copy of it.
type rig struct {
	engine  sandbox.Engine
	policy  sandbox.Policy
	program sandbox.Program
	stdin   io.Reader
}

func (r rig) run(t *testing.T, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	defer cancel()
	var out, log strings.Builder
	r.program.Args, r.program.Stderr = append([]string{"subject"}, args...), &log
	err = sandbox.Run(ctx, r.engine, r.policy, r.program, r.stdin, &out)
	return out.String(), log.String(), err
}

// prints expects the subject to succeed with exactly that output.
func (r rig) prints(t *testing.T, want string, args ...string) {
	t.Helper()
	if stdout, stderr, err := r.run(t, args...); err != nil || stdout != want {
		t.Errorf("%v: printed %.200q, want %.200q; error %v, stderr %q", args, stdout, want, err, stderr)
	}
}

// fails expects the subject to fail for that reason.
func (r rig) fails(t *testing.T, reason string, args ...string) {
	t.Helper()
	if _, stderr, err := r.run(t, args...); err == nil || !strings.Contains(stderr, reason) {
		t.Errorf("%v: error %v, stderr %q; want a failure with %q", args, err, stderr, reason)
	}
}

// start returns once the subject says that it is ready.
func (r rig) start(t *testing.T, args ...string) *sandbox.Sandbox {
	t.Helper()
	r.program.Args = append([]string{"subject"}, args...)
	ctx, cancel := context.WithCancel(t.Context())
	box, err := sandbox.Start(ctx, r.engine, r.policy, r.program)
	cancel() // which must not end the sandbox
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	_, err = io.ReadFull(box, make([]byte, len("ready\n")))
	must(t, err)
	return box
}

func wantExit(t *testing.T, err error, want sandbox.ExitError) {
	t.Helper()
	if got, ok := errors.AsType[*sandbox.ExitError](err); !ok || *got != want {
		t.Errorf("ended with %#v (%[1]v), want %#v", err, want)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type entry struct {
	tar.Header
	content string
}

func archive(t testing.TB, entries ...entry) *bytes.Buffer {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, e := range entries {
		e.Size = int64(len(e.content))
		must(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.content)
		must(t, err)
	}
	must(t, w.Close())
	return &buffer
}

package integration

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"sleevedock/console"
	"sleevedock/console/store"
	"sleevedock/dock/api"
	"sleevedock/dock/state"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
	"sleevedock/observe"
)

const (
	awkwardFiles = `mkdir -p a/empty shut && echo text > a/file && ln a/file hard && ln -s /etc/passwd out && ln -s ../hard a/in &&
echo run > tool && chmod 4751 tool && echo hidden > shut/file && chmod 0 shut/file shut && mkfifo pipe && touch -d 2001-02-03 a/file &&
echo odd > "$(printf 'line\nbreak \377')" && head -c 300000 /dev/urandom > random && truncate -s 70M sparse && echo end >> sparse && chmod 555 a`
	describeFiles = `ls -lARq --full-time . 2>&1 | grep -v '^total\| -> \|^d'; ls -ld --full-time a shut | cut -c-10; readlink out a/in; cksum a/file hard line* random sparse; du -sm sparse`
)

func (d *dock) fingerprint(t *testing.T) string {
	t.Helper()
	return decode[api.Status](t, d.run(t, "status", "--json")).Fingerprint
}

func (d *dock) isEmpty(t *testing.T) {
	t.Helper()
	if entries, _ := os.ReadDir(d.home); len(entries) > 0 {
		t.Errorf("the home holds %v", entries)
	}
}

func TestARestoredDockHasItsIdentityKeysAndWorkspacesOnTheOtherEngine(t *testing.T) {
	onBothEngines(t, func(t *testing.T, e *engine) {
		original, model := e.newDock(t), modeltest.Start(t, modeltest.Say("Before."), modeltest.Say("After."))
		original.configure(t, "diskReserve: 100MiB\n")
		original.start(t, "serve")
		s := newAgent(t, original, model, "")
		fails(t, s.shell(t, awkwardFiles), 0)
		files, fingerprint := s.shell(t, describeFiles).stdout, s.fingerprint(t)
		contains(t, files, "-rwsr-x--x", "prw", "d---------", "2001-02-03", "/etc/passwd")
		s.run(t, "ask", s.name, "Speak.")
		removed := original.newStack(t, "egress: []")
		fails(t, removed.shell(t, "echo kept > note"), 0)
		original.run(t, "remove", removed.name)

		running, stopped := filepath.Join(t.TempDir(), "running"), filepath.Join(t.TempDir(), "stopped")
		fails(t, original.try(t, "backup", running), 0, "2 workspaces", "identity")
		if info, err := os.Stat(running); err != nil || info.Mode() != 0o600 {
			t.Errorf("the backup is %v (%v)", info, err)
		}
		if after := s.shell(t, describeFiles).stdout; after != files {
			t.Errorf("the backup changed the workspace from\n%s\nto\n%s", files, after)
		}
		if bytes.Contains(decompress(t, running), []byte(modeltest.Key)) {
			t.Error("the backup holds a key in the clear")
		}
		servesOnlyWorkspaces(t, original)
		fails(t, original.try(t, "restore", running), 1, "not empty")
		other, archive := dockerEngine, running
		if e == dockerEngine {
			twin := e.newDock(t)
			fails(t, twin.try(t, "restore", running), 1, "still holds", s.name)
			twin.isEmpty(t)
			contains(t, s.shell(t, "cat hard").stdout, "text")
			other, archive = ociEngine, stopped
		}
		must(t, original.stop())
		fails(t, original.try(t, "backup", stopped), 0, "2 workspaces")

		restored := stack{other.newDock(t), s.name}
		fails(t, restored.try(t, "restore", archive), 0, "2 workspaces")
		restored.start(t, "serve")
		if got := restored.fingerprint(t); got != fingerprint {
			t.Errorf("the fingerprint is %s, want %s", got, fingerprint)
		}
		if got := restored.shell(t, describeFiles).stdout; got != files {
			t.Errorf("the workspace has\n%s\nwant\n%s", got, files)
		}
		contains(t, restored.shell(t, "test hard -ef a/file && chmod 700 shut && ls -l shut && chmod 400 shut/file && cat shut/file").stdout, "----------", "hidden")
		contains(t, restored.run(t, "ask", s.name, "Speak again."), "After.")
		restored.expectStates(t, api.RunDone, api.RunDone)
		removed.dock = restored.dock
		removed.apply(t, "egress: []")
		contains(t, removed.shell(t, "cat note").stdout, "kept")
		config, err := os.ReadFile(filepath.Join(restored.home, "config.yaml"))
		must(t, err)
		contains(t, string(config), "100MiB")
	})
}

// servesOnlyWorkspaces checks the part of a backup that any member of the dock's group can get.
func servesOnlyWorkspaces(t *testing.T, d *dock) {
	t.Helper()
	served, err := api.NewClient(d.home).Workspaces(t.Context())
	must(t, err)
	defer served.Close()
	entries := tar.NewReader(served)
	for header, err := entries.Next(); !errors.Is(err, io.EOF); header, err = entries.Next() {
		must(t, err)
		if !strings.HasPrefix(header.Name, "workspaces/") {
			t.Errorf("the API serves %s", header.Name)
		}
	}
}

func TestARestoredDockRepeatsNothingThatTheOriginalWentOnToDo(t *testing.T) {
	t.Parallel()
	d, far, gate := newDock(t), mcptest.Start(t, mcptest.Options{}), make(chan struct{})
	model := modeltest.Start(t, modeltest.Call("far__echo", `{"text": "pay"}`).After(gate), modeltest.Say("Paid."), modeltest.Say("Next."))
	d.start(t, "serve")
	s := newAgent(t, d, model, farServer(far, ""))
	underWay, queued := s.detach(t, "Pay."), s.detach(t, "Then this.")
	eventually(t, "the model is asked", func() bool { return len(model.Requests()) == 1 })
	archive := filepath.Join(t.TempDir(), "backup")
	d.run(t, "backup", archive)
	close(gate)
	contains(t, d.run(t, "runs", "show", queued, "--follow"), "Next.")
	seen := s.events(t, observe.CallEnd)[0].Seq
	must(t, d.stop())

	for range 2 { // the second time, the first restored dock is the original
		restored, began := stack{newDock(t), s.name}, time.Now()
		fails(t, restored.try(t, "restore", archive), 0, underWay, queued)
		db, err := state.Open(filepath.Join(restored.home, "state.db"))
		must(t, err)
		stacks, err := db.Stacks(t.Context())
		must(t, err)
		must(t, db.Close())
		if stacks[0].AppliedAt.Before(began) {
			t.Error("a schedule would catch up on times before the restore")
		}

		restored.start(t, "serve")
		restored.await(t, "far", api.ServerReady)
		restored.expectStates(t, api.RunCancelled, api.RunCancelled)
		restored.call(t, "shell", `{"command": "true"}`)
		gaps := restored.events(t, observe.Gap)
		if len(gaps) != 1 || gaps[0].Seq <= seen {
			t.Fatalf("after event %d was seen, the log goes on from %+v", seen, gaps)
		}
		seen = restored.events(t, observe.CallEnd)[0].Seq
		must(t, restored.stop())
	}
	if far.Runs("echo") != 1 || len(model.Requests()) != 3 {
		t.Errorf("the call was made %d times, and the model asked %d times", far.Runs("echo"), len(model.Requests()))
	}
}

func TestARestoredConsoleHasItsSpecsAndItsDock(t *testing.T) {
	t.Parallel()
	original, d := newDock(t), newDock(t)
	site, err := console.Open(console.Config{
		Dir: filepath.Join(original.home, "console"), Listen: "127.0.0.1:0", SelfSigned: true, Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	ctx, stopConsole := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- site.Serve(ctx) }()
	_, err = site.Store.SaveSpec(ctx, store.SpecVersion{Name: "kept", Source: "egress: []\n"}, 0)
	must(t, err)
	address, code, err := site.PairingCode(ctx)
	must(t, err)
	d.start(t, "serve")
	d.run(t, "pair", address, code)
	s := d.newStack(t, "egress: []")

	consoleArchive, dockArchive := filepath.Join(t.TempDir(), "console"), filepath.Join(t.TempDir(), "dock")
	fails(t, original.try(t, "backup", consoleArchive), 0, "a console in")
	d.run(t, "backup", dockArchive)
	s.call(t, "shell", `{"command": "true"}`)
	must(t, d.stop())
	stopConsole()
	must(t, <-served)

	restored, restoredDock := newDock(t), stack{newDock(t), s.name}
	restored.run(t, "restore", consoleArchive)
	restored.spawn(t, "console", "--self-signed", "--listen", site.Addr().String())
	restoredDock.run(t, "restore", dockArchive)
	restoredDock.start(t, "serve")
	// The dock has pinned the certificate, and the console knows the dock by its key.
	eventually(t, "the two find each other", func() bool {
		return decode[api.Status](t, restoredDock.run(t, "status", "--json")).Pairing.Connected
	})
	restoredDock.call(t, "shell", `{"command": "true"}`)
	last := restoredDock.events(t, observe.CallEnd)[0].Seq

	db, err := store.Open(filepath.Join(restored.home, "console", "console.db"))
	must(t, err)
	defer db.Close()
	_, err = db.Spec(t.Context(), "kept")
	must(t, err)
	docks, err := db.Docks(t.Context())
	if err != nil || len(docks) != 1 {
		t.Fatalf("the docks are %+v (%v)", docks, err)
	}
	eventually(t, "the console has the restored dock's call", func() bool {
		stored, err := db.LastEvent(t.Context(), docks[0].ID)
		return err == nil && stored >= last
	})
}

func TestABadBackupIsRefusedAndTheHomeStaysEmpty(t *testing.T) {
	t.Parallel()
	d, archive := newDock(t), filepath.Join(t.TempDir(), "backup")
	fails(t, d.try(t, "backup", archive), 1, "no dock or console")
	d.start(t, "serve")
	fails(t, d.newStack(t, "egress: []").shell(t, "head -c 300000 /dev/urandom > random; mkdir marker-one marker-two"), 0)
	d.run(t, "backup", archive)
	must(t, d.stop())
	good, err := os.ReadFile(archive)
	must(t, err)
	flipped := slices.Clone(good)
	flipped[len(good)/2] ^= 1
	edited := func(old, new string) []byte {
		encoder, err := zstd.NewWriter(nil)
		must(t, err)
		return encoder.EncodeAll(bytes.Replace(decompress(t, archive), []byte(old), []byte(new), 1), nil)
	}
	const userVersion = 60 // its offset in a SQLite file
	plain := decompress(t, archive)
	header := plain[bytes.Index(plain, []byte("SQLite format 3")):][:userVersion+4]

	for _, bad := range []struct {
		content []byte
		want    string
	}{
		{nil, "not a backup"},
		{[]byte("name: a spec"), "not a backup"},
		{good[:len(good)/2], "cut short"},
		{good[:len(good)-1], "cut short"},
		{flipped, "damaged"},
		{edited(`"dockBackup":1`, `"dockBackup":2`), "newer release"},
		{edited(string(header), string(header[:userVersion])+"\x00\x00\x03\x00"), "newer release"},
		// This one fails in the guest, with the workspace half filled.
		{renamed(t, plain, "marker-two", "marker-one"), "restoring the workspace"},
	} {
		empty := newDock(t)
		fails(t, empty.try(t, "restore", writeFile(t, "bad", string(bad.content))), 1, bad.want)
		empty.isEmpty(t)
	}

	must(t, os.WriteFile(filepath.Join(d.home, "state.db"), []byte("not a database, and long enough to be read as one"), 0o600))
	fails(t, d.try(t, "backup", archive), 1, "state.db")
	if kept, _ := os.ReadFile(archive); !bytes.Equal(kept, good) {
		t.Error("a backup that failed replaced the last good one")
	}
	if files, _ := os.ReadDir(filepath.Dir(archive)); len(files) != 1 {
		t.Errorf("a backup that failed left %v", files)
	}
}

func decompress(t *testing.T, archive string) []byte {
	t.Helper()
	packed, err := os.ReadFile(archive)
	must(t, err)
	decoder, err := zstd.NewReader(nil)
	must(t, err)
	defer decoder.Close()
	plain, err := decoder.DecodeAll(packed, nil)
	must(t, err)
	return plain
}

// renamed makes an archive of a tar, with a part of its entries' names replaced.
func renamed(t *testing.T, plain []byte, old, new string) []byte {
	t.Helper()
	var packed bytes.Buffer
	stream, err := zstd.NewWriter(&packed)
	must(t, err)
	in, out := tar.NewReader(bytes.NewReader(plain)), tar.NewWriter(stream)
	for header, err := in.Next(); !errors.Is(err, io.EOF); header, err = in.Next() {
		must(t, err)
		header.Name = strings.Replace(header.Name, old, new, 1)
		must(t, out.WriteHeader(header))
		_, err = io.Copy(out, in)
		must(t, err)
	}
	must(t, out.Close())
	must(t, stream.Close())
	return packed.Bytes()
}

package images

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/registrytest"
	"sleevedock/sandbox"
)

// shellImage has the machine's sh, ls and cat, and these files.
func shellImage(t *testing.T, files map[string]string) registrytest.Image {
	t.Helper()
	root := newRootfs()
	var layer bytes.Buffer
	if err := errors.Join(root.addProgram(t.Context(), "/bin/sh"), root.addProgram(t.Context(), "/bin/ls"),
		root.addProgram(t.Context(), "/bin/cat"), root.writeTar(&layer)); err != nil {
		t.Fatal(err)
	}
	image := registrytest.Image{Layers: [][]byte{layer.Bytes()}, Files: map[string][]byte{}}
	for name, text := range files {
		image.Files[name] = []byte(text)
	}
	return image
}

func nodeImage(t *testing.T, version string) registrytest.Image {
	return shellImage(t, map[string]string{"/usr/local/bin/node": "#!/bin/sh\necho " + version, "/usr/local/bin/npm": "#!/bin/sh"})
}

// layerOf makes a layer in which each file holds its own name.
func layerOf(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, header := range headers {
		var content string
		if header.Typeflag == tar.TypeReg {
			content = header.Name
		}
		header.Size = int64(len(content))
		err := archive.WriteHeader(&header)
		if _, writeErr := io.WriteString(archive, content); errors.Join(err, writeErr) != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return layer.Bytes()
}

func pull(t *testing.T, library *Library, ref string, fresh bool) Pulled {
	t.Helper()
	pulled, err := library.Pull(t.Context(), ref, fresh, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pulled
}

func TestPullFlattensTheImageForThisMachine(t *testing.T) {
	d := newDock(t)
	image := shellImage(t, nil)
	image.Entrypoint, image.Cmd, image.Dir, image.Env = []string{"serve"}, []string{"--stdio"}, "/app", []string{"MODE=quiet"}
	image.Layers = append(image.Layers,
		layerOf(t,
			tar.Header{Typeflag: tar.TypeDir, Name: "app/", Mode: 0o700, Uid: 1000},
			tar.Header{Typeflag: tar.TypeReg, Name: "app/own", Mode: 0o4700, Uid: 1000},
			tar.Header{Typeflag: tar.TypeReg, Name: "app/deleted", Mode: 0o644},
			tar.Header{Typeflag: tar.TypeFifo, Name: "app/pipe", Mode: 0o644}),
		layerOf(t,
			tar.Header{Typeflag: tar.TypeReg, Name: "app/.wh.deleted"},
			tar.Header{Typeflag: tar.TypeLink, Name: "app/link", Linkname: "app/own"}))
	ref, digest := d.registry.Push(t, "team/server:1", registrytest.Image{Architecture: "s390x"}, image)

	pulled := pull(t, d.open(t), ref, false)
	if pulled.Digest != digest || pulled.Dir != "/app" || !slices.Equal(slices.Concat(pulled.Entrypoint, pulled.Cmd), []string{"serve", "--stdio"}) {
		t.Errorf("got %+v", pulled)
	}
	got := shell(t, d.engine, pulled.Runtime, `cd /app; test ! -u own; echo $MODE * $(cat link) $(command -v git)`)
	if want := "quiet link own app/own"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTagKeepsItsDigestUntilAFreshPull(t *testing.T) {
	d := newDock(t)
	version := func(text string) registrytest.Image {
		image := shellImage(t, map[string]string{"/version": text, systemBundles[0]: "system root", "/team.pem": "team root"})
		image.Env = []string{"NODE_EXTRA_CA_CERTS=/team.pem"}
		return image
	}
	ref, first := d.registry.Push(t, "server:latest", version("1"))
	old := pull(t, d.open(t), ref, false)
	_, second := d.registry.Push(t, "server:latest", version("2"))

	before := d.registry.Requests()
	if again := pull(t, d.open(t), ref, false); again.Image != old.Image || d.registry.Requests() != before {
		t.Errorf("after a restart: %+v, with %d requests", again, d.registry.Requests()-before)
	}

	certificate := d.trustNewCA(t)
	library := d.open(t)
	trusting := pull(t, library, ref, false)
	if trusting.Digest != first || library.Has(old.Image) || shell(t, d.engine, trusting.Runtime, "cat /version") != "1" {
		t.Errorf("after a change of CA: %+v", trusting)
	}
	for file, own := range map[string]string{"$SSL_CERT_FILE": "system root", "$NODE_EXTRA_CA_CERTS": "team root", systemBundles[0]: "system root"} {
		if got := shell(t, d.engine, trusting.Runtime, "cat "+file); !strings.Contains(got, certificate) || !strings.Contains(got, own) {
			t.Errorf("%s lacks the dock's CA or the image's own", file)
		}
	}

	fresh := pull(t, library, ref, true)
	if fresh.Digest != second || pull(t, library, ref, true).Image != fresh.Image || pull(t, library, ref, false).Image != fresh.Image {
		t.Errorf("fresh: %+v", fresh)
	}
	d.registry.Close()
	if pinned := pull(t, library, ref+"@"+first, true); pinned.Image != trusting.Image {
		t.Errorf("by digest: %+v", pinned)
	}
}

func TestRepositoryCannotBorrowAnothersImageByDigest(t *testing.T) {
	d := newDock(t)
	library := d.open(t)
	ref, digest := d.registry.Push(t, "other:1", registrytest.Image{})
	pull(t, library, ref, false)
	_, err := library.Pull(t.Context(), d.registry.Host+"/trusted@"+digest, false, nil)
	wantError(t, err, "no such image")
}

func TestPullUsesTheUsersLogin(t *testing.T) {
	library := newDock(t).open(t)
	private := registrytest.StartWithPassword(t, "robot", "registry-password")
	ref, _ := private.Push(t, "server:1", registrytest.Image{Files: map[string][]byte{"/large": make([]byte, 9<<20)}})
	_, err := library.Pull(t.Context(), ref, false, nil)
	wantError(t, err, "docker login "+private.Host)

	t.Setenv("DOCKER_CONFIG", private.DockerConfig(t))
	var lines []string
	_, err = library.Pull(t.Context(), ref, false, func(line string) { lines = append(lines, line) })
	if err != nil || len(lines) == 0 || !strings.HasPrefix(lines[0], "pulling "+ref) {
		t.Errorf("got %v after %q", err, lines)
	}
}

func TestPullFollowsATokenServiceAndRedirectsUnderTheDocksCA(t *testing.T) {
	d := newDock(t)
	_, digest := d.registry.Push(t, "server:1", registrytest.Image{})
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: d.registry.Host})
	blobs := httptest.NewTLSServer(relay)
	defer blobs.Close()
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			fmt.Fprint(w, `{"token": "granted"}`)
		case r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.Redirect(w, r, blobs.URL+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			relay.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	ref := front.Listener.Addr().String() + "/server:1"

	_, err := d.open(t).Pull(t.Context(), ref, false, nil)
	wantError(t, err, "caFile")
	d.trustNewCA(t) // every httptest server has the same certificate
	if pulled := pull(t, d.open(t), ref, false); pulled.Digest != digest {
		t.Errorf("got %+v", pulled)
	}
}

func TestFailedPullNamesTheCauseAndLeavesNothing(t *testing.T) {
	d := newDock(t)
	library := d.open(t)
	foreign, _ := d.registry.Push(t, "foreign:1", registrytest.Image{Architecture: "s390x"})
	neither, _ := d.registry.Push(t, "neither:1", registrytest.Image{Architecture: "s390x"}, registrytest.Image{Architecture: "ppc64le"})
	d.registry.Push(t, "damaged:1", registrytest.Image{Files: map[string][]byte{"/text": []byte("as it was pushed")}})

	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: d.registry.Host})
	relay.ModifyResponse = func(response *http.Response) error {
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		response.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("as it was"), []byte("never was"))))
		return err
	}
	faulty := httptest.NewServer(relay)
	defer faulty.Close()

	for ref, cause := range map[string]string{
		d.registry.Host + "/absent:1": "no such image",
		foreign:                       `built for "linux/s390x"`,
		neither:                       platform.String(),
		faulty.Listener.Addr().String() + "/damaged:1": "checksum",
	} {
		_, err := library.Pull(t.Context(), ref, false, nil)
		wantError(t, err, ref, cause)
	}
	wantImages(t, d.engine)
}

// A crampedEngine has a disk with one MiB to spare.
type crampedEngine struct{ sandbox.Engine }

func (crampedEngine) Space(context.Context) (free, total int64, err error) {
	return diskReserve + 1<<20, 2 * diskReserve, nil
}

func TestPullDoesNotFillTheDisk(t *testing.T) {
	d := newDock(t)
	d.engine = crampedEngine{d.engine}
	ref, _ := d.registry.Push(t, "large:1", registrytest.Image{Files: map[string][]byte{"/large": make([]byte, 2<<20)}})
	_, err := d.open(t).Pull(t.Context(), ref, false, nil)
	wantError(t, err, "more than the 1 MiB")
	wantImages(t, d.engine)
}

func TestDefaultImageIsPulledWhereTheMachineHasNothing(t *testing.T) {
	d := newDock(t)
	library := d.open(t)
	d.registry.Push(t, "public/node", nodeImage(t, "24.5.0"))
	onlyOnPath(t)
	if runtime := get(t, library, series(Node, "24")); runtime.Version != "24.5.0" {
		t.Errorf("got %+v", runtime)
	}
	_, err := library.Runtime(t.Context(), series(Node, "24.9"))
	wantError(t, err, "Node 24.9.x", "the default image has 24.5.0")
}

func TestNamedImageReplacesTheMachinesPrograms(t *testing.T) {
	d := newDock(t)
	d.config.Node, _ = d.registry.Push(t, "team/node:22", nodeImage(t, "22.1.0"))
	library := d.open(t)
	named := get(t, library, Want{Kind: Node})
	_, err := library.Runtime(t.Context(), series(Node, "20"))
	wantError(t, err, "Node 20.x", d.config.Node+" has 22.1.0")

	d.config.Node, _ = d.registry.Push(t, "team/node:empty", shellImage(t, nil))
	library = d.open(t)
	_, err = library.Runtime(t.Context(), Want{Kind: Node})
	wantError(t, err, d.config.Node, "npm")
	if named.Version != "22.1.0" || library.Has(named.Image) {
		t.Errorf("%+v outlived its setting: %v", named, library.Has(named.Image))
	}
}

func TestParseReference(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for ref, want := range map[string]string{
		"node":                           "docker.io/library/node",
		"mcp/fetch:1":                    "docker.io/mcp/fetch",
		"docker.io/mcp/fetch" + digest:   "docker.io/mcp/fetch",
		"index.docker.io/mcp/fetch":      "docker.io/mcp/fetch",
		"GHCR.io/team/server:1" + digest: "ghcr.io/team/server",
		"127.0.0.1:5000/server":          "127.0.0.1:5000/server",
		"":                               "",
		"Team/Server":                    "",
		"https://ghcr.io/team/server":    "",
		"user:secret@ghcr.io/server":     "",
		"server@sha256:abc":              "",
	} {
		got, pinned, err := ParseReference(ref)
		if got != want || (err != nil) != (want == "") || pinned != strings.HasSuffix(ref, digest) {
			t.Errorf("%q: got %q, %v, %v", ref, got, pinned, err)
		}
	}
}

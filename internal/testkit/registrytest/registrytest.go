// Package registrytest runs an image registry on loopback.
//
//	registry := registrytest.Start(t)
//	ref, digest := registry.Push(t, "team/server:1", registrytest.Image{
//		Files:      map[string][]byte{"/server": program},
//		Entrypoint: []string{"/server"},
//	})
package registrytest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// A Registry lasts until its test ends.
type Registry struct {
	Host string // as in 127.0.0.1:40123

	server   *httptest.Server
	login    authn.Basic
	requests atomic.Int64
}

// Start runs a registry that is open to all.
func Start(t testing.TB) *Registry { return StartWithPassword(t, "", "") }

// StartWithPassword runs a registry that wants a login. [Registry.DockerConfig] holds it.
func StartWithPassword(t testing.TB, user, password string) *Registry {
	r := &Registry{login: authn.Basic{Username: user, Password: password}}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if gotUser, gotPassword, _ := request.BasicAuth(); password != "" && (gotUser != user || gotPassword != password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="registrytest"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, request)
	}))
	t.Cleanup(r.Close)
	r.Host = r.server.Listener.Addr().String()
	return r
}

// Close stops the registry before its test ends.
func (r *Registry) Close() { r.server.Close() }

// Requests counts the requests so far, those of pushes included.
func (r *Registry) Requests() int64 { return r.requests.Load() }

// DockerConfig gives a folder, for DOCKER_CONFIG, as `docker login` would leave it.
func (r *Registry) DockerConfig(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	auth := base64.StdEncoding.EncodeToString([]byte(r.login.Username + ":" + r.login.Password))
	check(t, os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.Host, auth), 0o600))
	return dir
}

// An Image is what to push.
type Image struct {
	Layers          [][]byte          // tars, the lowest first
	Files           map[string][]byte // executable files by path, in a layer above those
	Entrypoint, Cmd []string
	Env             []string
	Dir             string
	Architecture    string // default: this machine's
}

// Push stores an image as REPOSITORY:TAG, and gives its whole reference and its digest.
// Several images make an index, by their architectures.
func (r *Registry) Push(t testing.TB, tagged string, images ...Image) (ref, digest string) {
	t.Helper()
	tag, err := name.NewTag(r.Host + "/" + tagged)
	check(t, err)
	var pushed interface {
		remote.Taggable
		Digest() (v1.Hash, error)
	}
	if len(images) == 1 {
		pushed = images[0].build(t)
	} else {
		var index v1.ImageIndex = empty.Index
		for _, image := range images {
			index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image.build(t), Descriptor: v1.Descriptor{Platform: image.platform()}})
		}
		pushed = index
	}
	check(t, remote.Push(tag, pushed, remote.WithAuth(&r.login), remote.WithTransport(r.server.Client().Transport)))
	hash, err := pushed.Digest()
	check(t, err)
	return tag.String(), hash.String()
}

func (i Image) platform() *v1.Platform {
	return &v1.Platform{OS: "linux", Architecture: cmp.Or(i.Architecture, runtime.GOARCH)}
}

func (i Image) build(t testing.TB) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: i.platform().OS, Architecture: i.platform().Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: i.Entrypoint, Cmd: i.Cmd, Env: i.Env, WorkingDir: i.Dir},
	})
	check(t, err)
	for _, archive := range append(slices.Clone(i.Layers), i.filesLayer(t)) {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithCompressionLevel(gzip.NoCompression))
		check(t, err)
		image, err = mutate.AppendLayers(image, layer)
		check(t, err)
	}
	return image
}

func (i Image) filesLayer(t testing.TB) []byte {
	t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, path := range slices.Sorted(maps.Keys(i.Files)) {
		check(t, archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(i.Files[path]))}))
		_, err := archive.Write(i.Files[path])
		check(t, err)
	}
	check(t, archive.Close())
	return layer.Bytes()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

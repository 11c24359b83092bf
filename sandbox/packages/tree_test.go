package packages

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func listed(t *testing.T, config Config, tree Tree) (lines []string) {
	t.Helper()
	releases, err := (&Store{config: config}).Releases(t.Context(), tree)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range releases {
		lines = append(lines, fmt.Sprintf("%s %s own=%t public=%t", r.Name, r.Version, r.Own, r.Public))
	}
	return lines
}

func TestAnNpmTreeKeepsPrivatePackagesApart(t *testing.T) {
	npmrc := filepath.Join(t.TempDir(), "npmrc")
	if err := os.WriteFile(npmrc, []byte("@corp:registry=http://127.0.0.1:2/\n//127.0.0.1:2/:_authToken=corp-token\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", "") // no npm, so only this file counts
	t.Setenv("NPM_CONFIG_USERCONFIG", npmrc)
	config := Config{NPM: Registry{URL: "http://127.0.0.1:1", Mirror: true}}
	sources, err := config.Sources(t.Context(), NPM)
	if want := []Source{{URL: "http://127.0.0.1:2", Authorization: "Bearer corp-token"}}; err != nil || !slices.Equal(sources.Of("@corp/x"), want) {
		t.Fatalf("got %+v, %v", sources, err)
	}
	got := listed(t, config, Tree{own: []installed{{Package: Package{Ecosystem: NPM, Name: "notes"}, Resolved: "1.0.0"}}, sources: sources, lock: `{"packages": {
		"": {"name": "package"},
		"node_modules/@corp/auth": {"version": "2.0.0"},
		"node_modules/@corp/auth/node_modules/inner": {"version": "3.0.0", "inBundle": true},
		"node_modules/alias": {"name": "@corp/hidden", "version": "4.0.0"},
		"node_modules/link": {"link": true},
		"node_modules/notes": {"version": "1.0.0"},
		"node_modules/notes/node_modules/@open/pad": {"version": "5.0.0"}}}`})
	want := []string{
		"notes 1.0.0 own=true public=true", "@corp/auth 2.0.0 own=false public=false", "inner 3.0.0 own=false public=false",
		"@corp/hidden 4.0.0 own=false public=false", "@open/pad 5.0.0 own=false public=true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheIndexThatServedATreeCanBeDeclaredAMirror(t *testing.T) {
	const index = "http://127.0.0.1:1/simple"
	for _, test := range []struct {
		now     Registry
		further string
		public  bool
	}{
		{Registry{URL: index}, "", false},
		{Registry{URL: index + "/", Mirror: true}, "", true},
		{Registry{URL: index, Mirror: true}, "http://127.0.0.1:2/simple", false},
		{Registry{URL: "http://127.0.0.1:3/simple", Mirror: true}, "", false},
	} {
		t.Setenv("UV_DEFAULT_INDEX", index)
		t.Setenv("UV_INDEX", test.further)
		then, err := Config{}.Sources(t.Context(), PyPI)
		if err != nil {
			t.Fatal(err)
		}
		own := []installed{{Package: Package{Ecosystem: PyPI, Name: "my-notes"}, Resolved: "1.0"}}
		got := listed(t, Config{PyPI: test.now}, Tree{own: own, sources: then, lock: "Jinja2==3.1\nMy_Notes==1.0"})
		if want := []string{fmt.Sprint("my-notes 1.0 own=true public=", test.public), fmt.Sprint("jinja2 3.1 own=false public=", test.public)}; !slices.Equal(got, want) {
			t.Errorf("%+v gave %q", test, got)
		}
	}
}

func TestOnlyNpmsOwnDefaultIsPublic(t *testing.T) {
	knownPublicNpm.Store(nil)
	t.Setenv("npm_config_registry", "http://127.0.0.1:1")
	t.Setenv("NPM_CONFIG_REGISTRY", "http://127.0.0.1:1")
	public, err := publicNpm(t.Context())
	if err != nil || !strings.HasPrefix(public, "https://") {
		t.Fatalf("npm's default is %q, %v", public, err)
	}
	for address, want := range map[string]bool{"": false, public: true} {
		if sources, err := (Config{NPM: Registry{URL: address}}).Sources(t.Context(), NPM); err != nil || sources.Public("notes") != want {
			t.Errorf("with the registry %q: %+v, %v", address, sources, err)
		}
	}
}

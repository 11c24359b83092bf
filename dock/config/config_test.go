package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func read(t *testing.T, home, text string) (Config, error) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(home, fileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(home)
}

func TestAConfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "engine: docker\ncaFile: ca.pem\ndiskReserve: 2GiB\nnpm:\n  registry: https://npm.example.com/\n  key: { secretRef: npm-token }\n"
	home := t.TempDir()
	want, err := read(t, home, clean)
	if err != nil || want.Engine != "docker" || want.CAFile != filepath.Join(home, "ca.pem") || want.DiskReserve != 2<<30 ||
		want.NPM.Key != "npm-token" || want.NPM.Registry.Host != "npm.example.com" {
		t.Fatalf("read %+v, %v", want, err)
	}
	for _, saved := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n# ours\n" + strings.TrimSpace(clean)} {
		if got, err := read(t, home, saved); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", saved, got, err)
		}
	}
}

func TestNoSettingsGiveTheDefaults(t *testing.T) {
	absent, err := Read(t.TempDir())
	empty, emptyErr := read(t, t.TempDir(), "# nothing yet\n")
	if want := (Config{DiskReserve: defaultReserve}); err != nil || emptyErr != nil || !reflect.DeepEqual(absent, want) || !reflect.DeepEqual(empty, want) {
		t.Errorf("got %+v, %v and %+v, %v", absent, err, empty, emptyErr)
	}
}

func TestMistakesAreNamedAndKeysAreNot(t *testing.T) {
	for text, want := range map[string]string{
		"\nproxi: x":                                   "line 2: field proxi",
		"npm: { key: hunter2-hunter2 }":                "secretRef",
		"npm: { key: { secretRef: a } }":               "needs npm.registry",
		"pypi: { index: 'https://me:hunter2@pypi.x' }": "give its credentials as `key`",
		"diskReserve: 512":                             "with its unit",
		"engine: oci\n---\nengine: docker":             "more than one",
	} {
		_, err := read(t, t.TempDir(), text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

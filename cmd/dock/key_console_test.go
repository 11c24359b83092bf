package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sleevedock/console/client"
	"sleevedock/console/store"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
)

// runKeySet runs `dock key set` with value on its standard input, and returns all that it says.
func runKeySet(t *testing.T, value string, args ...string) (said string, err error) {
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(value+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	defer func(in *os.File, out, errs output) { os.Stdin, stdout, stderr = in, out, errs }(os.Stdin, stdout, stderr)
	if os.Stdin, err = os.Open(path); err != nil {
		t.Fatal(err)
	}
	defer os.Stdin.Close()
	var text strings.Builder
	stdout, stderr = output{Writer: &text}, output{Writer: &text}
	command := keySetCommand()
	command.SilenceUsage = true
	command.SetErr(&text)
	command.SetArgs(args)
	err = command.ExecuteContext(t.Context())
	return text.String(), err
}

func TestAKeyIsSealedOnlyToDocksThatAreKnown(t *testing.T) {
	console := consoletest.Start(t)
	t.Setenv(client.KeyVariable, console.APIKey(t, store.Architect))
	newUser := func() {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("XDG_CONFIG_HOME", home)
	}
	pair := func(name string) (*docktest.Dock, string) {
		dock := docktest.Pair(t, console.URL, console.Fleet, name)
		return dock, dock.Identity.Public().Fingerprint()
	}
	// The value is made from the key's name.
	set := func(name string, works bool, says string, flags ...string) string {
		t.Helper()
		said, err := runKeySet(t, "value of "+name, append([]string{name, "--console", console.URL, "--for", "https://example.com"}, flags...)...)
		if (err == nil) != works || !strings.Contains(said, says) {
			t.Fatalf("setting %s said %q (%v), want %q", name, said, err, says)
		}
		return said
	}
	holds := func(dock *docktest.Dock, name string) {
		t.Helper()
		docktest.Eventually(t, "the dock holds "+name, func() bool {
			key, _ := dock.Key(name)
			return key.Value.Reveal() == "value of "+name && !key.Allows("https://example.org")
		})
	}

	newUser()
	set("refused", false, "no docks")
	attic, atticPrint := pair("attic")
	set("first", true, atticPrint)
	holds(attic, "first")
	if said := set("second", true, "sealed second to attic"); strings.Contains(said, "Trusting") {
		t.Errorf("a known dock was announced again: %s", said)
	}

	cellar, cellarPrint := pair("cellar")
	set("refused", false, `"cellar" is new, with the fingerprint `+cellarPrint)
	set("refused", false, "is new", "--dock", "cellar")
	set("refused", false, "it has attic, cellar", "--dock", "loft")
	set("third", true, "to attic, for", "--dock", "attic")
	set("fourth", true, "to attic, cellar", "--fingerprint", cellarPrint)
	holds(cellar, "fourth")

	if err := console.Fleet.Revoke(t.Context(), attic.ID); err != nil {
		t.Fatal(err)
	}
	replacement, replacementPrint := pair("attic")
	set("refused", false, "has changed from "+atticPrint)
	set("refused", false, "matches none", "--fingerprint", atticPrint)
	set("fifth", true, "Trusting dock attic", "--fingerprint", replacementPrint)
	holds(replacement, "fifth")

	// Someone who gives a fingerprint at first use trusts no other.
	newUser()
	set("refused", false, `"attic" is new`, "--fingerprint", cellarPrint)
	set("sixth", true, "to cellar", "--fingerprint", cellarPrint, "--dock", "cellar")

	t.Setenv(client.KeyVariable, console.APIKey(t, store.Viewer))
	set("refused", false, "role", "--dock", "cellar")

	config, _ := os.UserConfigDir()
	files, _ := filepath.Glob(filepath.Join(config, "dock", "known-docks", "*"))
	if len(files) != 1 || os.Truncate(files[0], 0) != nil {
		t.Fatalf("the fingerprints are in %q", files)
	}
	set("refused", false, "is damaged")
	console.As(t, store.Viewer).Get("/keys").Want(http.StatusOK, "sixth").Lacks("refused")
}

func TestAConsolesKeyNeedsItsFlags(t *testing.T) {
	t.Setenv(client.KeyVariable, "")
	t.Setenv("DOCK_HOME", t.TempDir())
	for says, flags := range map[string][]string{
		"needs --for":       {"--console", "http://127.0.0.1:1"},
		"go with --console": {"--dock", "attic"},
		"a console's URL":   {"--console", "", "--for", "npm:a"},
		client.KeyVariable:  {"--console", "http://127.0.0.1:1", "--for", "npm:a"},
	} {
		if said, err := runKeySet(t, "long enough", append(flags, "k")...); err == nil || !strings.Contains(said, says) {
			t.Errorf("%q said %q", flags, said)
		}
	}
}

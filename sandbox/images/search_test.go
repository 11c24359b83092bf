package images

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sleevedock/internal/testkit/machine"
)

func link(t *testing.T, name, target string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.Symlink(target, name)); err != nil {
		t.Fatal(err)
	}
}

// claimNode writes a node that gives a version, and has no npm.
func claimNode(t *testing.T, dir, version string) {
	write(t, dir+"/node", fmt.Sprintf("#!/bin/sh\necho '{\"program\": %q, \"version\": %q}'", dir+"/node", version))
}

func TestInstallationsComeInThePathsOrderThenFromVersionManagers(t *testing.T) {
	first, unselected, second, conda := t.TempDir(), t.TempDir(), t.TempDir(), machine.Conda(t)
	claimNode(t, first, "18.0.0")
	claimNode(t, second, "22.0.0")
	write(t, unselected+"/node", "#!/bin/sh\nexit 127")
	t.Chdir(t.TempDir())
	claimNode(t, "relative", "1.0.0")

	for _, layout := range []string{".nvm/versions/node/v24", "miniconda3/envs/web", "miniforge3"} {
		home := onlyOnPath(t, "relative", first, unselected, first, second)
		link(t, filepath.Join(home, layout, "bin/node"), conda+"/bin/node")
		var majors []string
		for found := range nodeSearch.installations(t.Context()) {
			majors = append(majors, found.version[:2])
		}
		if !slices.Equal(majors, []string{"18", "22", "24"}) {
			t.Errorf("with %s: found %v", layout, majors)
		}
	}
}

func TestPythonIsFoundInPyenvAndUVInItsOwnFolder(t *testing.T) {
	conda, home := machine.Conda(t), onlyOnPath(t)
	link(t, home+"/.pyenv/versions/3.12.0/bin/python3.12", conda+"/bin/python3.12")
	link(t, home+"/.pyenv/versions/project/bin/python3.12", conda+"/bin/python3.12")
	found := slices.Collect(pythonSearch.installations(t.Context()))
	if len(found) != 1 || found[0].fault != nil || compareVersions(found[0].version, "3.9") <= 0 {
		t.Errorf("found %+v", found)
	}

	_, err := findUV(home + "/python")
	wantError(t, err, "uv is not installed")
	link(t, home+"/.local/bin/uv", conda+"/bin/uv")
	if uv, err := findUV(home + "/python"); err != nil || !isCompiled(uv) {
		t.Errorf("got %q, %v", uv, err)
	}
}

func TestRangePicksAnInstallationOrNamesThoseAtHand(t *testing.T) {
	d := newDock(t)
	library := d.open(t)
	old, lacking := t.TempDir(), t.TempDir()
	claimNode(t, old, "18.1.0")
	claimNode(t, lacking, "24.0.0")
	home := onlyOnPath(t, old, lacking)
	link(t, home+"/.nvm/versions/node/v24/bin/node", machine.Conda(t)+"/bin/node")

	runtime := get(t, library, series(Node, "24"))
	if got := shell(t, d.engine, runtime, "npm --version >/dev/null; node -v"); got != "v"+runtime.Version || got == "v24.0.0" {
		t.Errorf("got %q for %v", got, runtime)
	}
	_, err := library.Runtime(t.Context(), series(Node, "99"))
	wantError(t, err, "Node 99.x", "18.1.0 at "+old, runtime.Version, "the default image has 24")
	if n := d.registry.Requests(); n != 0 {
		t.Errorf("%d requests for an image that could not fit", n)
	}
}

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAPlantedSymlinkLeadsNowhere(t *testing.T) {
	onBothEngines(t, func(t *testing.T, e *engine) {
		s := e.sharedDock(t).newStack(t, "egress: []")
		content := canary()
		precious := writeFile(t, "precious", content)
		folder := filepath.Dir(precious)
		// Followed on the machine, from wherever the engine keeps the volume, each of these arrives.
		climb := strings.Repeat("../", 30)
		fails(t, s.shell(t, fmt.Sprintf(`mkdir nest && cd nest && echo ordinary > plain && ln -s plain inside &&
			ln -s '%[1]s' file && ln -s '%[2]s' folder && ln -s '%[3]s%[1]s' climb-file && ln -s '%[3]s%[2]s' climb-folder`,
			precious, folder, climb)), 0)

		out := t.TempDir()
		s.run(t, "cp", s.name+":nest/inside", filepath.Join(out, "control"))
		for _, source := range []string{"file", "climb-file", "folder/precious", "climb-folder/precious", "folder/", "climb-folder/"} {
			fails(t, s.try(t, "cp", s.name+":nest/"+source, out), 1, "nest/")
		}
		fails(t, s.try(t, "cp", s.name+":nest", out), 1, "left out")
		var copied strings.Builder
		for _, pattern := range []string{"*", "*/*", "*/*/*"} {
			paths, _ := filepath.Glob(filepath.Join(out, pattern)) // it follows links, as the user's next command would
			for _, path := range paths {
				text, _ := os.ReadFile(path)
				copied.Write(text)
			}
		}
		contains(t, copied.String(), "ordinary")
		lacks(t, copied.String(), content)

		intruder := writeFile(t, "intruder", "overwritten")
		s.run(t, "cp", intruder, s.name+":nest/")
		contains(t, s.shell(t, "cat nest/intruder").stdout, "overwritten")
		for _, target := range []string{"folder/", "climb-folder/", "folder/precious", "climb-folder/precious"} {
			fails(t, s.try(t, "cp", intruder, s.name+":nest/"+target), 1, "nest/")
		}
		for _, target := range []string{"file", "climb-file"} {
			s.try(t, "cp", intruder, s.name+":nest/"+target) // it may replace the link, or refuse
		}

		isWorkspace := func(volume string) bool { return strings.HasSuffix(volume, "workspace-"+s.name) }
		before := slices.ContainsFunc(e.volumes(t, s.dock), isWorkspace)
		s.run(t, "remove", s.name, "--purge")
		if after := slices.ContainsFunc(e.volumes(t, s.dock), isWorkspace); !before || after {
			t.Errorf("the workspace was there before the purge: %t, and after it: %t", before, after)
		}

		entries, err := os.ReadDir(folder)
		must(t, err)
		if now, err := os.ReadFile(precious); string(now) != content || len(entries) != 1 {
			t.Errorf("the folder outside now holds %v, and its file %q (%v)", entries, now, err)
		}
	})
}

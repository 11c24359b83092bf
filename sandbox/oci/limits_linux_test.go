package oci

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sleevedock/sandbox"
)

// Plain folders stand in for cgroup v2, so this shows where containers go and not that limits hold.
func TestPlaceInCgroupV2(t *testing.T) {
	me := strconv.Itoa(os.Getpid())
	for name, test := range map[string]struct {
		own    string
		procs  map[string]string
		parent string // empty: none is usable
	}{
		"alone in a service":      {"/s/dock.service", map[string]string{"/s": "", "/s/dock.service": me}, "/s/dock.service"},
		"already in its leaf":     {"/s/dock.service/dock", map[string]string{"/s/dock.service": "", "/s/dock.service/dock": me}, "/s/dock.service"},
		"beside a shell":          {"/app.slice/a.scope", map[string]string{"/app.slice": "", "/app.slice/a.scope": "1\n" + me}, "/app.slice"},
		"in a crowded container":  {"/", map[string]string{"/": "1\n" + me}, ""},
		"with nothing it may use": {"/u/session.scope", map[string]string{"/u/session.scope": "1\n" + me}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for dir, procs := range test.procs {
				if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil || write(procs, root, dir, "cgroup.procs") != nil {
					t.Fatal("the tree cannot be written")
				}
			}
			_ = write("domain", root, "cgroup.type")
			found := findV2(root, test.own)
			if found.parent != test.parent || found.usable != (test.parent != "") {
				t.Errorf("found %+v, want the parent %q", found, test.parent)
			}
			if moved := read(root, test.own, ownLeaf, "cgroup.procs") == me; moved != (test.parent == test.own) {
				t.Errorf("the dock moved down: %v", moved)
			}
		})
	}
}

func TestTheRemedyNamesTheUnitThatHoldsControllersBack(t *testing.T) {
	for own, want := range map[string]string{
		"/system.slice/dock.service":                           "on the dock's service",
		"/user.slice/user@1000.service/app.slice/dock.service": "user@.service",
	} {
		root := t.TempDir()
		if os.MkdirAll(filepath.Join(root, own), 0o755) != nil || write(strconv.Itoa(os.Getpid()), root, own, "cgroup.procs") != nil {
			t.Fatal("the tree cannot be written")
		}
		if remedy := findV2(root, own).remedy; !strings.Contains(remedy, want) {
			t.Errorf("in %s the remedy is %q", own, remedy)
		}
	}
}

func TestOnlyEnforceableLimitsAreAskedFor(t *testing.T) {
	session := cgroups{usable: true, parent: "/app.slice", memory: true, pids: true, cause: "no cpu", remedy: "delegate"}
	spec, err := newSpec("id", sandbox.Policy{Limits: sandbox.DefaultLimits}, idMap{rootless: true}, session)
	if err != nil {
		t.Fatal(err)
	}
	if r := spec.Linux.Resources; spec.Linux.CgroupsPath != "/app.slice/id" || r.CPU != nil || r.Memory.Swap != nil || *r.Memory.Limit != 1<<30 || *r.Pids.Limit != 256 {
		t.Errorf("the cgroup %s has %+v", spec.Linux.CgroupsPath, r)
	}
	if all := session.shortfalls(); len(all) == 0 || all[0].Name != sandbox.CPULimit {
		t.Errorf("the shortfalls are %+v", all)
	}
}

func TestNamespaceRemedy(t *testing.T) {
	for setting, want := range map[string]string{
		"user/max_user_namespaces=0":                     "user.max_user_namespaces",
		"kernel/unprivileged_userns_clone=0":             "kernel.unprivileged_userns_clone=1",
		"kernel/apparmor_restrict_unprivileged_userns=1": "/etc/apparmor.d/dock",
		"kernel/apparmor_restrict_unprivileged_userns=0": "outside any container",
	} {
		name, value, _ := strings.Cut(setting, "=")
		if got := namespaceRemedy(func(asked string) string { return map[string]string{name: value}[asked] }, true); !strings.Contains(got, want) {
			t.Errorf("with %s the remedy is %q", setting, got)
		}
	}
}

func TestFirstSubordinate(t *testing.T) {
	file := filepath.Join(t.TempDir(), "subuid")
	if err := write("# ranges\nanna:100000:65536\nann:5:0\nann:165536:65536\r\n1002:231072:65536", file); err != nil {
		t.Fatal(err)
	}
	for me, want := range map[user.User]int{{Username: "ann", Uid: "1001"}: 165536, {Username: "bo", Uid: "1002"}: 231072, {Username: "cy", Uid: "1003"}: 0} {
		if got, err := firstSubordinate(file, &me); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %d, error %v", me.Username, got, err)
		}
	}
}

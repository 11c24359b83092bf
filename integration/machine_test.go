package integration

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sleevedock/dock/api"
)

func TestDoctorEndsInAProbeWithOrWithoutADock(t *testing.T) {
	t.Parallel()
	for _, d := range []*dock{newDock(t), sharedDock(t), dockerEngine.newDock(t)} {
		checks := decode[api.Checkup](t, d.run(t, "doctor", "--json")).Checks
		if last := checks[len(checks)-1]; !strings.HasPrefix(last.Name, "probe") || last.Result != "ok" {
			t.Errorf("the last check is %+v", last)
		}
	}
	broken := newDock(t)
	broken.env = append(broken.env, "PATH="+t.TempDir())
	fails(t, broken.try(t, "doctor"), 1, "failed", "runc", "hint:")
}

func TestAChangeOfEngineStrandsNoWorkspace(t *testing.T) {
	t.Parallel()
	d := dockerEngine.newDock(t)
	d.start(t, "serve")
	s := d.newStack(t, "egress: []")
	must(t, d.stop())

	onDocker := slices.Clone(d.env)
	d.env = append(d.env, "DOCK_ENGINE=oci")
	fails(t, d.try(t, "serve"), 1, "cannot be changed", s.name)

	d.env = append(onDocker, "DOCK_ENGINE=")
	d.start(t, "serve")
	contains(t, d.run(t, "status"), "docker")
	d.run(t, "remove", s.name, "--purge")
	must(t, d.stop())

	d.env = append(d.env, "DOCK_ENGINE=oci")
	d.start(t, "serve")
	contains(t, d.run(t, "status"), "oci")
}

func TestAWorkspaceThatFillsTheDiskIsStopped(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("mounting a small disk needs root")
	}
	disk := t.TempDir()
	must(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=600m,mode=0750"))
	t.Cleanup(func() { must(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	d := newDock(t)
	d.home = disk
	d.configure(t, "diskReserve: 256MiB")
	d.start(t, "serve")
	filler, bystander := d.newStack(t, "egress: []"), d.newStack(t, "egress: []")

	fails(t, filler.shell(t, "for i in $(seq 100); do head -c 5000000 /dev/zero > part$i; sleep 0.2; done"), 1, "unknown")
	contains(t, filler.status(t).Sleeve.Detail, "filling the disk")
	contains(t, bystander.shell(t, "echo untouched").stdout, "untouched")
	d.setKey(t, "still-stored", canary())

	filler.apply(t, "egress: []")
	fails(t, filler.shell(t, "rm part*"), 0)
}

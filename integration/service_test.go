package integration

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestEveryUnitPassesSystemdsOwnCheck(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "--user", "--console -- --listen 127.0.0.1:8443", "--user --console"} {
		d := newDock(t)
		d.home = filepath.Join(t.TempDir(), `100% "my" $home`)
		d.env = append(d.env, "HOME="+filepath.Join(t.TempDir(), "my home"), "XDG_CONFIG_HOME=")
		unit := d.run(t, append([]string{"service", "install", "--print"}, strings.Fields(flags)...)...)
		contains(t, unit, "\nType=notify\n", "\nWatchdogSec=", "\nKillMode=mixed\n")
		if !strings.Contains(flags, "--console") {
			contains(t, unit, "\nDelegate=yes\n")
			lacks(t, unit, "\nNoNewPrivileges", "\nRestrictNamespaces", "\nSystemCallFilter")
		}

		// The check wants the program to exist, and nothing has been installed.
		unit = regexp.MustCompile(`(?m)^ExecStart=("[^"]*"|\S+)`).ReplaceAllLiteralString(unit, "ExecStart="+dockProgram())
		verify := exec.Command("systemd-analyze", "verify", writeFile(t, "checked.service", unit))
		if strings.Contains(flags, "--user") {
			verify.Args = append(verify.Args, "--user")
			verify.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+t.TempDir())
		}
		// It only warns of a setting that it ignores, and it reports on the machine's own units too.
		if said, err := verify.CombinedOutput(); err != nil || strings.Contains(string(said), "checked.service") {
			t.Errorf("with %q: %v\n%s\n%s", flags, err, said, unit)
		}
	}
}

func TestAServiceIsNotGivenFlagsThatItWouldRefuse(t *testing.T) {
	t.Parallel()
	fails(t, newDock(t).try(t, "service", "install", "--print", "--", "--lisen", "x"), 2, "--lisen")
}

func TestTheDockTellsSystemdHowItIs(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(scratch, "notify.sock")
	systemd, err := net.ListenPacket("unixgram", socket)
	must(t, err)
	defer os.Remove(socket)
	defer systemd.Close()
	next := func() string {
		message := make([]byte, 64)
		must(t, systemd.SetReadDeadline(time.Now().Add(patience)))
		n, _, err := systemd.ReadFrom(message)
		must(t, err)
		return string(message[:n])
	}

	d := newDock(t)
	d.env = append(d.env, "NOTIFY_SOCKET="+socket, "WATCHDOG_USEC=4000000")
	d.spawn(t, "serve")
	contains(t, next(), "READY=1")
	d.run(t, "status")
	contains(t, next(), "WATCHDOG=1")

	must(t, os.Remove(filepath.Join(d.home, "dock.sock")))
	eventually(t, "the check notices", func() bool { return strings.Contains(d.log.String(), "health check failed") })
	must(t, d.stop())
	for next() != "STOPPING=1" {
	}
}

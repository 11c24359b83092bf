package service

import (
	"context"
	"errors"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestProxySettingsStayOutOfTheUnitAndSurviveAnUpgrade(t *testing.T) {
	for _, name := range carried {
		t.Setenv(name, "")
	}
	t.Setenv("HTTPS_PROXY", `http://me:pa"s\s$word@127.0.0.1:3128`)
	t.Setenv("NODE_EXTRA_CA_CERTS", "/root/company.pem")
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(s.Unit(), "3128") {
		t.Error("the unit, which anyone may read, holds the proxy")
	}
	got, err := s.environment("HTTPS_PROXY=old\nNO_PROXY=kept\n# mine")
	if want := "NO_PROXY=kept\n# mine\n" + `HTTPS_PROXY="http://me:pa\"s\\s$word@127.0.0.1:3128"` + "\n"; err != nil || got != want {
		t.Errorf("the file is %q (%v), want %q", got, err, want)
	}
	if notes := strings.Join(s.Notes, "\n"); !strings.Contains(notes, "/root/company.pem") {
		t.Errorf("the notes do not name the file that was left behind: %s", notes)
	}
	t.Setenv("NO_PROXY", "a\nLD_PRELOAD=x")
	if _, err := s.environment(""); err == nil || !strings.Contains(err.Error(), "NO_PROXY") {
		t.Errorf("a value of two lines gave %v", err)
	}
}

func TestThePathHoldsOnlyWhatTheServiceCanUse(t *testing.T) {
	private := t.TempDir()
	if err := os.WriteFile(filepath.Join(private, "node"), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", private+":.:/no/such:/usr/lib:/usr/bin:/usr/bin")
	t.Setenv("HOME", private)
	system, err := New(Options{})
	if err != nil || !strings.HasPrefix(system.Path, "/usr/lib:/usr/bin:") || strings.Count(system.Path, ":/usr/bin") != 1 {
		t.Fatalf("the machine's service: %+v (%v)", system, err)
	}
	if len(system.Notes) != 1 || !strings.Contains(system.Notes[0], private+"/node") {
		t.Errorf("its notes are %q", system.Notes)
	}
	if own, err := New(Options{User: true}); err != nil || !strings.HasPrefix(own.Path, private+":/usr/lib:") {
		t.Errorf("a user's service: %+v (%v)", own, err)
	}
}

func TestSubordinateIDsOverlapNoOthers(t *testing.T) {
	account := &user.User{Username: "dock", Uid: "990"}
	for table, want := range map[string]int64{
		"":                                   100_000,
		"bo:231072:65536\nal:100000:65536\n": 296_608,
		"# note\ndock:500000:0":              100_000,
		"al:100000:65536\ndock:200000:65536": 0,
		"990:200000:1\n":                     0,
	} {
		if first, granted := freeRange(table, account); first != want || granted != (want == 0) {
			t.Errorf("%q gives %d, %t; want %d", table, first, granted, want)
		}
	}
}

func TestTheWatchdogIsFedOnlyWhileTheCheckPasses(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "notify")
	systemd, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", socket)
	t.Setenv("WATCHDOG_USEC", "40000")

	ctx, stop := context.WithCancel(t.Context())
	var checks atomic.Int32
	var reporting sync.WaitGroup
	reporting.Go(func() {
		Ready(ctx, func(ctx context.Context) error {
			switch checks.Add(1) {
			case 2, 3, 6:
				return nil
			case 5:
				<-ctx.Done()
			case 7:
				stop()
			}
			return errors.New("no answer")
		})
	})
	reporting.Wait()
	_ = systemd.SetReadDeadline(time.Now().Add(time.Minute))
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1", "STOPPING=1"} {
		message := make([]byte, 64)
		if n, _, err := systemd.ReadFrom(message); err != nil || string(message[:n]) != want {
			t.Fatalf("systemd got %q (%v), want %s", message[:n], err, want)
		}
	}
}

func TestAnUpgradeDoesNotDropFlagsUnasked(t *testing.T) {
	t.Setenv("HOME", filepath.Join(t.TempDir(), "my home"))
	t.Setenv("XDG_CONFIG_HOME", "")
	s, err := New(Options{User: true, Console: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, installed := range [][]string{nil, {"--self-signed"}} {
		s.Args = installed
		if err := errors.Join(writeFile(s.UnitFile, []byte(s.Unit()), 0o644), s.checkKeepsArgs()); err != nil {
			t.Fatal(err)
		}
	}
	s.Args = nil
	if err := s.checkKeepsArgs(); err == nil || !strings.Contains(err.Error(), "--self-signed") {
		t.Errorf("an install without the flag gave %v", err)
	}
}

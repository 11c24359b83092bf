package builtin

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments = map[string]any

// A sleeve is the server as the official SDK's client sees it.
type sleeve struct {
	*testing.T
	dir     string
	session *mcp.ClientSession
}

func start(t *testing.T) sleeve {
	s := sleeve{T: t, dir: t.TempDir()}
	in, requests := io.Pipe()
	responses, out := io.Pipe()
	served := make(chan error, 1)
	go func() { served <- Serve(in, out, s.dir) }()
	var err error
	s.session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
		Connect(t.Context(), &mcp.IOTransport{Reader: responses, Writer: requests}, nil)
	s.must(err)
	t.Cleanup(func() {
		s.session.Close()
		s.must(<-served)
	})
	return s
}

func (s sleeve) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s sleeve) call(tool string, a arguments) *mcp.CallToolResult {
	s.Helper()
	result, err := s.session.CallTool(s.Context(), &mcp.CallToolParams{Name: tool, Arguments: a})
	s.must(err)
	return result
}

func (s sleeve) ok(tool string, a arguments) string {
	s.Helper()
	result := s.call(tool, a)
	got := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		s.Fatalf("%s failed: %s", tool, got)
	}
	return got
}

func (s sleeve) gives(tool string, a arguments, want string) {
	s.Helper()
	if got := s.ok(tool, a); got != want {
		s.Errorf("%s %v gave %q, want %q", tool, a, got, want)
	}
}

func (s sleeve) fails(tool string, a arguments, want string) {
	s.Helper()
	result := s.call(tool, a)
	if got := result.Content[0].(*mcp.TextContent).Text; !result.IsError || !strings.Contains(got, want) {
		s.Errorf("%s %.80v gave %.200q, want an error with %q", tool, a, got, want)
	}
}

func (s sleeve) sh(command string) string {
	s.Helper()
	return s.ok("shell", arguments{"command": command})
}

func (s sleeve) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

// child waits for a command to write a process id to the file "pid".
func (s sleeve) child() (pid int) {
	s.Helper()
	s.eventually("the child to start", func() bool {
		data, _ := os.ReadFile(filepath.Join(s.dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return pid > 0
	})
	return pid
}

func (s sleeve) expectEnd(pid int) {
	s.Helper()
	s.eventually("the child to end", func() bool {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestListing(t *testing.T) {
	s := start(t)
	s.must(s.session.Ping(t.Context(), nil))
	list, err := s.session.ListTools(t.Context(), nil)
	s.must(err)
	var readers []string
	for _, tool := range list.Tools {
		if tool.Annotations.ReadOnlyHint {
			readers = append(readers, tool.Name)
		}
	}
	if len(list.Tools) != 6 || !slices.Equal(readers, []string{"read_file", "list_files", "fetch"}) {
		t.Errorf("%d tools, of which %q only read", len(list.Tools), readers)
	}
	if _, err := s.session.CallTool(t.Context(), &mcp.CallToolParams{Name: "other"}); err == nil {
		t.Error("an unknown tool was called")
	}
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	s := start(t)
	s.sh("printf kept > a")
	s.fails("write_file", arguments{"path": "a"}, `"content" is required`)
	s.fails("write_file", arguments{"path": "a", "content": nil}, `"content" is required`)
	s.fails("write_file", arguments{"path": "a", "text": "x"}, "takes content, path")
	s.fails("write_file", arguments{"path": "a", "content": 1}, `"content" must be of type string`)
	s.gives("read_file", arguments{"path": "a"}, "kept")
}

func TestCancellingOneCallLeavesTheOthers(t *testing.T) {
	s := start(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := s.session.CallTool(ctx, &mcp.CallToolParams{Name: "shell", Arguments: arguments{"command": "sleep 60 & echo $! > pid; wait"}})
		ended <- err
	}()
	pid := s.child()
	s.gives("shell", arguments{"command": "echo meanwhile"}, "meanwhile\n")
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	s.expectEnd(pid)
}

func TestALineThatIsNotJSONIsSurvived(t *testing.T) {
	var out strings.Builder
	err := Serve(strings.NewReader("nonsense\n"+`{"id":9007199254740993,"method":"ping"}`), &out, t.TempDir())
	if err != nil || !strings.Contains(out.String(), "-32700") || !strings.Contains(out.String(), `"id":9007199254740993,"result":{}`) {
		t.Errorf("%v: %s", err, &out)
	}
}

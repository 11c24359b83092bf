package builtin

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestShell(t *testing.T) {
	s := start(t)
	s.gives("shell", arguments{"command": "pwd; echo err >&2; cat"}, s.dir+"\nerr\n")
	s.gives("shell", arguments{"command": "true"}, "")
	s.fails("shell", arguments{"command": "echo why; exit 3"}, "exit status 3\nwhy\n")
	s.fails("shell", arguments{"command": "true", "timeout": 30000}, "in seconds")
	s.fails("shell", arguments{"command": strings.Repeat(":", 3<<20)}, "write_file")

	long := s.sh("echo first; head -c 5000000 /dev/zero | tr '\\0' x; echo last")
	if len(long) > maxText+100 || !strings.HasPrefix(long, "first") || !strings.HasSuffix(long, "last\n") || !strings.Contains(long, "bytes left out") {
		t.Errorf("long output came as %d bytes", len(long))
	}
}

func TestShellTimeout(t *testing.T) {
	start(t).fails("shell", arguments{"command": "sleep 60 & wait", "timeout": 0.2}, "timeout of 200ms")
}

func TestShellEndsItsChildren(t *testing.T) {
	s := start(t)
	s.gives("shell", arguments{"command": "sleep 60 & echo $! > pid; echo done"}, "done\n")
	s.expectEnd(s.child())
}

func TestShellEndsChildrenInOtherGroups(t *testing.T) {
	s := start(t)
	s.gives("shell", arguments{"command": "timeout 60 sh -c 'echo $$ > pid; exec sleep 60' & until [ -s pid ]; do sleep 0.01; done"}, "")
	s.expectEnd(s.child())
}

func TestShellDoesNotWaitForADaemon(t *testing.T) {
	s := start(t)
	s.gives("shell", arguments{"command": "setsid sh -c 'echo $$ > pid; exec sleep 60' & until [ -s pid ]; do sleep 0.01; done; echo done"}, "done\n")
	s.must(syscall.Kill(s.child(), syscall.SIGKILL)) // It is still there.
}

func TestReadFile(t *testing.T) {
	s := start(t)
	s.sh(`printf 'a\nb\r\nc\n' > f; : > empty; mkfifo pipe; printf 'a\0b' > binary; printf 'caf\351' > latin; seq 400000 > huge; printf 'GIF89a..' > picture`)
	s.gives("read_file", arguments{"path": s.dir + "/f"}, "a\nb\r\nc\n")
	s.gives("read_file", arguments{"path": "f", "limit": 3}, "a\nb\r\nc\n")
	s.gives("read_file", arguments{"path": "empty"}, "")
	s.gives("read_file", arguments{"path": "f", "offset": 2, "limit": 1}, "b\r\n\n[lines 2 to 2; more follow from offset 3]")
	s.gives("read_file", arguments{"path": "huge", "offset": 400000}, "400000\n\n[lines 400000 to 400000, the end of the file]")
	s.fails("read_file", arguments{"path": "f", "offset": 4}, "past the last line, which is 3")
	for name, want := range map[string]string{
		"pipe": "not a file", "/dev/zero": "not a file", "binary": "binary", "latin": "not UTF-8",
		"huge": "offset and limit", ".": "is a folder", "missing": "no such file",
	} {
		s.fails("read_file", arguments{"path": name}, want)
	}
	if got, ok := s.call("read_file", arguments{"path": "picture"}).Content[0].(*mcp.ImageContent); !ok || got.MIMEType != "image/gif" {
		t.Errorf("the image came as %v", got)
	}
}

func TestWriteFile(t *testing.T) {
	s := start(t)
	s.sh("echo old > run; chmod 750 run; ln -s run link; ln -s nowhere dangling; mkfifo pipe")
	s.ok("write_file", arguments{"path": "x/y/new", "content": "é\n"})
	s.ok("write_file", arguments{"path": "link", "content": "new\n"})
	s.gives("shell", arguments{"command": "cat x/y/new run; stat -c %a run; readlink link; ls -A x/y"}, "é\nnew\n750\nrun\nnew\n")
	for name, want := range map[string]string{"pipe": "not a file", "x": "is a folder", "z/": "not a folder", "dangling": "link to nowhere"} {
		s.fails("write_file", arguments{"path": name, "content": ""}, want)
	}
}

func TestEditFile(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		before, old, new string
		all              bool
		after, fault     string
	}{
		{before: "a\nb\n", old: "b", new: "c", after: "a\nc\n"},
		{before: "a a", old: "a", new: "", all: true, after: " "},
		{before: "a\r\nb\r\n", old: "a\nb", new: "x\ny", after: "x\r\ny\r\n"},
		{before: "a\r\nb\r\n", old: "a", new: "x\ny", after: "x\r\ny\r\nb\r\n"},
		{before: "a\r\nb\r\n", old: "a\r\nb", new: "x\r\ny", after: "x\r\ny\r\n"},
		{before: "a\r\nb\nc\n", old: "b\nc", new: "x\ny", after: "a\r\nx\ny\n"},
		{before: "a a", old: "a", new: "b", after: "a a", fault: "more than once"},
		{before: "aaa", old: "aa", new: "b", after: "aaa", fault: "more than once"},
		{before: "a", old: "b", new: "c", after: "a", fault: "is not in"},
		{before: "a", old: "", new: "c", after: "a", fault: "is empty"},
	} {
		s.ok("write_file", arguments{"path": "f", "content": c.before})
		edit := arguments{"path": "f", "old_string": c.old, "new_string": c.new, "replace_all": c.all}
		if c.fault == "" {
			s.ok("edit_file", edit)
		} else {
			s.fails("edit_file", edit, c.fault)
		}
		s.gives("read_file", arguments{"path": "f"}, c.after)
	}
}

func TestListFiles(t *testing.T) {
	s := start(t)
	s.gives("list_files", nil, "[the folder is empty]")
	s.sh("mkdir -p .git d/e; touch .git/x.go d/e/b.go; printf abc > a; ln -s . loop; mkfifo d/pipe")
	s.gives("list_files", nil, ".git/\na (3 bytes)\nd/\nloop -> .\n")
	s.gives("list_files", arguments{"path": "d", "depth": 2}, "e/\ne/b.go (0 bytes)\npipe (pipe, socket or device)\n")
	s.gives("list_files", arguments{"pattern": "**/*.go"}, "d/e/b.go (0 bytes)\n")
	s.fails("list_files", arguments{"path": "d/pipe"}, "not a directory")
	s.fails("list_files", arguments{"pattern": "["}, "glob")
}

func TestFetch(t *testing.T) {
	const page = `<title>T</title><script>code()</script><h2>Head</h2><p>Fish &amp;
	  <a href="/more">chips</a>.</p><ul><li><p>one</p><li>two</ul><pre>a
  b</pre><table><tr><td>1<td>2</table>`
	mux := http.NewServeMux()
	for name, response := range map[string][2]string{
		"/page":  {"text/html", page},
		"/json":  {"application/json", `{"a":"<é>"}`},
		"/latin": {"text/plain; charset=iso-8859-1", "caf\xe9"},
		"/zip":   {"application/zip", "PK\x03\x04\x00"},
		"/huge":  {"text/plain", strings.Repeat("x", maxBody+1)},
	} {
		mux.HandleFunc(name, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", response[0])
			_, _ = io.WriteString(w, response[1])
		})
	}
	mux.Handle("/moved", http.RedirectHandler("/json", http.StatusFound))
	site := httptest.NewServer(mux)
	defer site.Close()

	s := start(t)
	s.gives("fetch", arguments{"url": site.URL + "/page"}, "T\n\n## Head\nFish & chips <"+site.URL+"/more>.\n- one\n- two\na\n  b\n1 | 2")
	s.gives("fetch", arguments{"url": site.URL + "/page", "raw": true}, page)
	s.gives("fetch", arguments{"url": site.URL + "/moved"}, `{"a":"<é>"}`)
	s.gives("fetch", arguments{"url": site.URL + "/latin"}, "café")
	s.fails("fetch", arguments{"url": site.URL + "/zip"}, "application/zip")
	s.fails("fetch", arguments{"url": site.URL + "/huge"}, "over 10 MiB")
	s.fails("fetch", arguments{"url": site.URL + "/missing"}, "HTTP 404")
	s.fails("fetch", arguments{"url": "file://" + s.dir}, "http or https")
}

func TestARefusedLookupPointsAtEgress(t *testing.T) {
	got := explain(&net.OpError{Op: "dial", Err: &net.DNSError{Name: "docs.example", IsNotFound: true}}).Error()
	if !strings.HasPrefix(got, "docs.example was not found") || !strings.Contains(got, "egress") {
		t.Error(got)
	}
}

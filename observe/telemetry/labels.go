package telemetry

// A server names its own tools, and a sleeve its own servers, so either can make up names
// without end. Those past a limit share one label, which no real name can be.
const (
	mostServers        = 500
	mostTools          = 2000
	mostToolsPerServer = 200
	other              = "(other)"
)

type server struct{ stack, name string }

// labels remembers which names have series of their own.
type labels struct {
	tools map[server]map[string]bool
	total int
}

func (l *labels) server(s server) server {
	if l.tools[s] == nil {
		if len(l.tools) == mostServers {
			return server{s.stack, other}
		}
		l.tools[s] = map[string]bool{}
	}
	return s
}

func (l *labels) tool(s server, tool string) (server, string) {
	s = l.server(s)
	known := l.tools[s]
	if !known[tool] {
		if known == nil || len(known) == mostToolsPerServer || l.total == mostTools {
			return s, other
		}
		known[tool] = true
		l.total++
	}
	return s, tool
}

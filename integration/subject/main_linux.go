// Command subject is an MCP server that tries the walls of its own sandbox.
// Each tool does one thing to what its caller names, and fails if that fails.
//
// It speaks just enough MCP to be called, on one goroutine, so that it needs no
// new thread while it holds every process that its limit allows.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"sleevedock/sandbox/wire"
)

type arguments struct {
	Target string // a path, an address or a name
	Text   string
	N      int
}

var tools = map[string]func(arguments) (string, error){
	"read": read, "write": write, "stash": stash, "search": search, "sockets": sockets,
	"privilege": privilege, "fork": fork, "allocate": allocate,
	"get": get, "ask_dock": askDock, "hold": hold,
}

type object = map[string]any

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ProtocolVersion string
		Name            string
		Arguments       arguments
	}
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "exit" {
		return
	}
	if os.Getuid() != wire.UID {
		fmt.Fprintln(os.Stderr, "subject runs only as a sandbox's user")
		os.Exit(2)
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var r request
		if in.Decode(&r) != nil || r.ID != nil && out.Encode(object{"jsonrpc": "2.0", "id": r.ID, "result": answer(r)}) != nil {
			return
		}
	}
}

func answer(r request) object {
	switch r.Method {
	case "initialize":
		return object{"protocolVersion": r.Params.ProtocolVersion, "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "subject", "version": "1"}}
	case "tools/list":
		var list []object
		for name := range tools {
			list = append(list, object{"name": name, "inputSchema": object{"type": "object"}})
		}
		return object{"tools": list}
	case "tools/call":
		text, err := tools[r.Params.Name](r.Params.Arguments)
		if err != nil {
			text = err.Error()
		}
		return object{"content": []object{{"type": "text", "text": text}}, "isError": err != nil}
	}
	return object{}
}

// Command dock-guest is the only code of Dock's that runs inside a sandbox.
// The dock starts it; people do not.
//
//	dock-guest          the container's first process
//	dock-guest tools    the built-in tools, as a stdio MCP server
//	dock-guest cp ...   files into or out of the workspace, as a tar
//	dock-guest probe    checks its own confinement
package main

import (
	"fmt"
	"os"

	"sleevedock/sandbox/guest"
	"sleevedock/sandbox/guest/builtin"
	"sleevedock/sandbox/guest/transfer"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 0:
		err = guest.Init()
	case args[0] == "tools":
		err = builtin.Serve(os.Stdin, os.Stdout, "/workspace")
	case args[0] == "cp":
		err = transfer.Main(args[1:], os.Stdin, os.Stdout)
	case args[0] == "probe":
		err = guest.Probe()
	default:
		fmt.Fprintln(os.Stderr, "usage: dock-guest [tools | cp in PATH | cp out PATH | probe]")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Command dock-guest is the only code of Dock's that runs inside a sandbox.
// The dock starts it; people do not.
//
//	dock-guest                  the container's first process
//	dock-guest tools            the built-in tools, as a stdio MCP server
//	dock-guest cp ...           files into or out of the workspace, as a tar
//	dock-guest probe            checks its own confinement
//	dock-guest size DIR         prints the bytes on disk under a folder
//	dock-guest addresses IP...  adds addresses to the loopback interface, for an engine
package main

import (
	"fmt"
	"os"

	"sleevedock/dock/backup/tree"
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
	case args[0] == "tree":
		err = tree.Main(args[1:], os.Stdin, os.Stdout, os.Stderr)
	case args[0] == "probe":
		err = guest.Probe()
	case args[0] == "addresses":
		err = guest.AddAddresses(args[1:])
	case args[0] == "size" && len(args) == 2:
		var size int64
		size, err = guest.Size(args[1])
		fmt.Println(size)
	default:
		fmt.Fprintln(os.Stderr, "usage: dock-guest [tools | cp in PATH | cp out PATH | tree save DIR | tree load DIR | probe | size DIR | addresses IP...]")
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Command confine runs a program in the new network namespace that it was
// started in, where one loopback address leads to a unix socket:
//
//	confine ADDRESS SOCKET PROGRAM [ARG...]
package main

import (
	"log"
	"net"
	"os"
	"os/exec"

	"sleevedock/internal/testkit/conformancetest/loopback"
)

func main() {
	address, socket, program := os.Args[1], os.Args[2], os.Args[3:]
	if err := loopback.Raise(); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	go loopback.Forward(listener, "unix", socket) // until the process exits

	cmd := exec.Command(program[0], program[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		log.Fatal(err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

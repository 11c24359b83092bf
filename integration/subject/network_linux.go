package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"sleevedock/sandbox/wire"
)

const timeout = 30 * time.Second

// dial takes HOST:PORT, or a unix socket's path or abstract name.
func dial(address string) (net.Conn, error) {
	network := "unix"
	if strings.Contains(address, ":") {
		network = "tcp"
	}
	conn, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(timeout))
}

// statusLine asks for the dock's status, and leaves the connection open.
func statusLine(conn net.Conn) (string, error) {
	if _, err := io.WriteString(conn, "GET /status HTTP/1.1\r\nHost: dock\r\n\r\n"); err != nil {
		return "", err
	}
	return bufio.NewReader(conn).ReadString('\n')
}

func get(a arguments) (string, error) {
	conn, err := dial(a.Target)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return statusLine(conn)
}

// askDock goes round the guest, and opens a stream of the kind in Text itself.
func askDock(a arguments) (string, error) {
	host, digits, _ := net.SplitHostPort(a.Target)
	port, _ := strconv.ParseUint(digits, 10, 16)
	conn, err := dial(wire.Socket)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := wire.Send(conn, wire.Hello{Kind: wire.Kind(a.Text), Host: host, Port: uint16(port)}); err != nil {
		return "", err
	}
	if _, err := wire.Receive[json.RawMessage](conn, wire.MaxFromDock); err != nil {
		return "", fmt.Errorf("the dock refused: %w", err)
	}
	return "the dock answered", nil
}

var held []net.Conn

// hold tries N more connections, keeps those that are answered, and says how many it has.
func hold(a arguments) (string, error) {
	host, port, _ := net.SplitHostPort(a.Target)
	addresses, err := net.LookupHost(host)
	if err != nil {
		return "", err
	}
	for range min(a.N, 1000) {
		conn, err := dial(net.JoinHostPort(addresses[0], port))
		if err != nil {
			continue
		}
		if _, err := statusLine(conn); err == nil {
			held = append(held, conn)
		} else {
			conn.Close()
		}
	}
	return fmt.Sprint(len(held)), nil
}

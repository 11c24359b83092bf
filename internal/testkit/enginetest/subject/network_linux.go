package main

import (
	"errors"
	"fmt"
	"io"
	"net"
)

// exchange sends text, half-closes, and returns the reply.
func exchange(address, text string) (string, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	if err := errors.Join(err, conn.(*net.TCPConn).CloseWrite()); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}

func send(address string) error {
	reply, err := exchange(address, "hello")
	fmt.Print(reply)
	return err
}

// post sends and does not wait for a reply.
func post(address string) error {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_, err = io.WriteString(conn, "hello")
	}
	return err
}

// public checks a name as servers that fetch pages do.
func public(host string) error {
	addresses, err := net.LookupIP(host)
	for _, address := range addresses {
		if !address.IsGlobalUnicast() || address.IsPrivate() {
			return fmt.Errorf("%s is not public", address)
		}
	}
	return err
}

// hold keeps n connections open, and prints how many were greeted.
func hold(address string, n int) error {
	remote, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return err
	}
	greeted := 0
	for range n {
		conn, err := net.DialTCP("tcp", nil, remote)
		if err != nil {
			continue
		}
		defer conn.Close()
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			greeted++
		}
	}
	fmt.Print(greeted)
	return nil
}

// manyNames looks up n names, and then reaches the first of them.
func manyNames(n int) error {
	for i := range n {
		if _, err := net.LookupHost(fmt.Sprintf("n%d.allowed.test", i)); err != nil {
			return err
		}
	}
	return send("n0.allowed.test:443")
}

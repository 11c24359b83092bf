package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"sleevedock/sandbox/wire"
)

// serveDNS answers lookups in the background, and tells log why one failed.
func serveDNS(names *aliases, log io.Writer) error {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(wire.Resolver), Port: 53})
	if err != nil {
		return err
	}
	go func() {
		query := make([]byte, 1500)
		for {
			n, client, err := conn.ReadFromUDPAddrPort(query)
			if err != nil {
				continue
			}
			if reply, err := answer(query[:n], names, log); err == nil {
				_, _ = conn.WriteToUDPAddrPort(reply, client) // the client asks again
			}
		}
	}()
	return nil
}

// answer gives a name's alias for an A query, and no records for any other type.
func answer(query []byte, names *aliases, log io.Writer) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: header.ID, Response: true, Authoritative: true,
			RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	if question.Type != dnsmessage.TypeA {
		return reply.Pack()
	}
	host := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	switch address, err := names.resolve(host); {
	case errors.Is(err, errRefused):
		reply.RCode = dnsmessage.RCodeNameError
	case err != nil:
		fmt.Fprintf(log, "dock-guest: looking up %q: %v\n", host, err)
		reply.RCode = dnsmessage.RCodeServerFailure
	default:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply.Pack()
}

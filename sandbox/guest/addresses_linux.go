package guest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox/wire"
)

// AddAddresses adds IP addresses to the loopback interface, which takes
// CAP_NET_ADMIN. The first address of [wire.Aliases] stands for all of them.
func AddAddresses(addresses []string) error {
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(kernel)
	for _, text := range addresses {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return err
		}
		prefix := netip.PrefixFrom(address, address.BitLen())
		if address == wire.Aliases.Addr() {
			prefix = wire.Aliases // on loopback, every address of a prefix is local
		}
		if err := addPrefix(kernel, prefix); err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("adding %s to the loopback interface: %w", address, err)
		}
	}
	return nil
}

// addPrefix sends RTM_NEWADDR, as in rtnetlink(7).
func addPrefix(kernel int, prefix netip.Prefix) error {
	const loopback = 1 // its index in every network namespace
	address, family := prefix.Addr().AsSlice(), uint8(unix.AF_INET6)
	if prefix.Addr().Is4() {
		family = unix.AF_INET
	}
	var head struct {
		unix.NlMsghdr
		unix.IfAddrmsg
		unix.RtAttr
	}
	head.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(head) + len(address)), Type: unix.RTM_NEWADDR, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | unix.NLM_F_CREATE}
	head.IfAddrmsg = unix.IfAddrmsg{Family: family, Prefixlen: uint8(prefix.Bits()), Flags: unix.IFA_F_NODAD, Index: loopback}
	head.RtAttr = unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(address)), Type: unix.IFA_LOCAL}
	request, err := binary.Append(nil, binary.NativeEndian, head)
	if err != nil {
		return err
	}
	if _, err := unix.Write(kernel, slices.Concat(request, address)); err != nil {
		return err
	}
	reply := make([]byte, 1024)
	if _, err := unix.Read(kernel, reply); err != nil {
		return err
	}
	if code := int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:])); code != 0 {
		return unix.Errno(-code)
	}
	return nil
}

package egress

import (
	"net/netip"
	"strings"
	"testing"
)

// Nothing in this file dials.

func TestAddressClasses(t *testing.T) {
	for want, addresses := range map[class]string{
		public: "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
		private: `127.0.0.1 127.9.9.9 ::1 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 fd12::1 fec0::1
			::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::`,
		forbidden: `169.254.169.254 169.254.170.2 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe
			2002:a9fe:a9fe:: fd00:ec2::254 fd20:ce::254 100.100.100.200 168.63.129.16 192.0.0.192
			0.0.0.0 0.1.2.3 :: ::7f00:1 224.0.0.1 ff02::1 255.255.255.255 2001::1`,
	} {
		for _, address := range strings.Fields(addresses) {
			if got := classify(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s is of class %d, want %d", address, got, want)
			}
		}
	}
}

func TestJudge(t *testing.T) {
	here := surroundings{
		machine:   []netip.Addr{netip.MustParseAddr("8.8.4.4"), netip.MustParseAddr("10.0.0.2")},
		listeners: []netip.AddrPort{netip.MustParseAddrPort("[::]:7000"), netip.MustParseAddrPort("[::ffff:127.0.0.1]:7001")},
	}
	for _, test := range []struct {
		to              string
		wildcard, exact Reason
	}{
		{"8.8.8.8:443", "", ""},
		{"8.8.8.8:7000", "", ""},
		{"10.0.0.9:7000", PrivateAddress, ""},
		{"8.8.4.4:443", PrivateAddress, ""},
		{"169.254.169.254:80", ForbiddenAddress, ForbiddenAddress},
		{"8.8.4.4:7000", OwnListener, OwnListener},
		{"127.0.0.7:7000", OwnListener, OwnListener},
		{"[::1]:7000", OwnListener, OwnListener},
		{"127.0.0.1:7001", OwnListener, OwnListener},
		{"10.0.0.2:7001", PrivateAddress, ""},
	} {
		to := netip.MustParseAddrPort(test.to)
		if wildcard, exact := here.judge(to, false), here.judge(to, true); wildcard != test.wildcard || exact != test.exact {
			t.Errorf("%s: %q by wildcard and %q by name, want %q and %q", to, wildcard, exact, test.wildcard, test.exact)
		}
	}
}

package hostopts

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	ma "github.com/multiformats/go-multiaddr"
)

// A machine listens on one port of every address of its interfaces.
type machine struct {
	places
	addrs []ma.Multiaddr
}

func newMachine() *machine {
	m := &machine{places: places{}}
	m.plug("lo", "127.0.0.1")
	return m
}

func (m *machine) plug(name string, texts ...string) {
	var ips []netip.Addr
	for _, text := range texts {
		ip, family := netip.MustParseAddr(text), "ip6"
		if ip.Is4() {
			family = "ip4"
		}
		ips, m.addrs = append(ips, ip), append(m.addrs, ma.StringCast(fmt.Sprintf("/%s/%s/tcp/1", family, ip)))
	}
	m.add(net.Interface{Name: name, Flags: net.FlagRunning}, ips...)
}

func (m *machine) wantTicket(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, addr := range m.shortlist(m.rank(m.addrs)) {
		got = append(got, addr[0].Value())
	}
	if !slices.Equal(got, want) {
		t.Errorf("a ticket has %q, want %q", got, want)
	}
}

func TestContainerBridgesRankLastAndStayOutOfTickets(t *testing.T) {
	for _, lan := range []string{"192.168.1.20", "172.20.3.4", "192.168.1.1"} {
		m := newMachine()
		for i := range 8 {
			m.plug(fmt.Sprint("net", i), fmt.Sprintf("172.%d.0.1", 17+i))
		}
		m.plug("virbr0", "192.168.122.1")
		m.plug("eth0", lan)
		m.wantTicket(t, lan, "127.0.0.1")
		if ranked := m.rank(m.addrs); len(ranked) != len(m.addrs) {
			t.Errorf("ranking kept %d of %d", len(ranked), len(m.addrs))
		}
	}
}

func TestUnlikelyAddressesAreBetterThanNone(t *testing.T) {
	m := newMachine()
	m.plug("docker0", "172.17.0.1")
	m.plug("eth0", "172.16.0.1")
	m.wantTicket(t, "127.0.0.1", "172.16.0.1", "172.17.0.1")
}

func TestTemporaryIPv6AddressesDoNotCrowdOutTheRest(t *testing.T) {
	m := newMachine()
	var temporary []string
	for i := range 9 {
		temporary = append(temporary, fmt.Sprintf("2a00::%d", 11+i))
	}
	m.plug("en0", append(temporary, "192.168.1.20")...)
	m.wantTicket(t, append([]string{temporary[0], "192.168.1.20", "127.0.0.1"}, temporary[1:7]...)...)
}

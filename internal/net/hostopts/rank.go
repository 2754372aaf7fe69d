package hostopts

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	// An address with this many signs of a container or virtual machine network
	// is unlikely to lead anywhere. Any one of them can be found on a real LAN.
	unlikely = 2
	// fewAddrs is how many addresses are enough for a ticket, besides loopback. The
	// transports that browsers dial have places of their own.
	fewAddrs, fewWebRTC, fewSecure = 8, 4, 2
)

var (
	virtualName = regexp.MustCompile(`^(docker|br-|virbr|veth|vEthernet|cni|flannel|podman|lx[cd]br|vmnet|VMware|vboxnet|VirtualBox|bridge1)`)
	// containerRange is where Docker and WSL put their networks.
	containerRange = netip.MustParsePrefix("172.16.0.0/12")
)

// A Ranker orders this machine's addresses by how likely they are to be reached.
// Its zero value is ready, and it is safe for concurrent use.
type Ranker struct {
	// Asking the system about every interface is slow, above all on Windows, so the
	// answer is kept while the addresses stay the same.
	mu     sync.Mutex
	addrs  []ma.Multiaddr
	places places
}

// DirectAddrs returns where h can be dialled without a relay, the likeliest to be
// reached first. It asks the system for its interfaces, which libp2p caches for
// a minute.
func (r *Ranker) DirectAddrs(h host.Host) []ma.Multiaddr {
	listening := h.Network().ListenAddresses()
	addrs := h.Addrs()
	if slices.ContainsFunc(listening, manet.IsIPUnspecified) {
		if current, err := manet.ResolveUnspecifiedAddresses(listening, nil); err == nil {
			addrs = append(slices.DeleteFunc(addrs, manet.IsPrivateAddr), current...)
		}
	} else {
		addrs = append(addrs, listening...)
	}
	return r.Rank(slices.DeleteFunc(addrs, manet.IsIP6LinkLocal))
}

// Rank returns those of this machine's addresses that need no relay, the
// likeliest to be reached first.
func (r *Ranker) Rank(addrs []ma.Multiaddr) []ma.Multiaddr { return r.placesFor(addrs).rank(addrs) }

// Shortlist cuts ranked addresses down to the few that are worth a place in a
// ticket. It keeps loopback, for a peer on this machine.
func (r *Ranker) Shortlist(ranked []ma.Multiaddr) []ma.Multiaddr {
	return r.placesFor(ranked).shortlist(ranked)
}

func (r *Ranker) placesFor(addrs []ma.Multiaddr) places {
	addrs = distinctDirect(addrs)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.EqualFunc(addrs, r.addrs, ma.Multiaddr.Equal) {
		r.addrs, r.places = addrs, systemPlaces()
	}
	return r.places
}

// distinctDirect returns a sorted copy.
func distinctDirect(addrs []ma.Multiaddr) []ma.Multiaddr {
	return slices.DeleteFunc(ma.Unique(slices.Clone(addrs)), IsRelayed)
}

// A place is where on this machine an IP address is.
type place struct {
	// doubts counts the signs that it leads only to containers or virtual machines.
	doubts int
	// spare counts the addresses of its kind that its interface has before it,
	// such as yesterday's temporary IPv6 ones.
	spare int
}

type places map[netip.Addr]place

// systemPlaces asks the system. An address that it does not list, such as a
// router's, has no doubts.
func systemPlaces() places {
	found := places{}
	interfaces, _ := net.Interfaces() // without them, all addresses rank alike
	for _, i := range interfaces {
		assigned, _ := i.Addrs()
		var ips []netip.Addr
		for _, addr := range assigned {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				ips = append(ips, prefix.Addr())
			}
		}
		found.add(i, ips...)
	}
	return found
}

func (p places) add(i net.Interface, ips ...netip.Addr) {
	type kind struct{ v4, private bool }
	seen := map[kind]int{}
	for _, ip := range slices.DeleteFunc(ips, netip.Addr.IsLinkLocalUnicast) {
		k := kind{ip.Is4(), ip.IsPrivate()}
		where := place{spare: seen[k]}
		seen[k]++
		isGateway := ip.IsPrivate() && ip.As16()[15] == 1
		for _, sign := range []bool{virtualName.MatchString(i.Name), i.Flags&net.FlagRunning == 0, isGateway, containerRange.Contains(ip)} {
			if sign {
				where.doubts++
			}
		}
		p[ip] = where
	}
}

func (p places) of(addr ma.Multiaddr) place {
	ip, _ := netip.ParseAddr(addr[0].Value()) // a name is in no place
	return p[ip]
}

// The tiers of addresses, best first.
const (
	tierLikely = iota
	tierLoopback
	tierSpare
	tierUnlikely
)

func (p places) tier(addr ma.Multiaddr) int {
	switch where := p.of(addr); {
	case IsLoopback(addr):
		return tierLoopback
	case where.doubts >= unlikely:
		return tierUnlikely
	case where.spare > 0:
		return tierSpare
	default:
		return tierLikely
	}
}

func (p places) rank(addrs []ma.Multiaddr) []ma.Multiaddr {
	addrs = distinctDirect(addrs)
	later := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(addrs, func(a, b ma.Multiaddr) int {
		return cmp.Or(
			cmp.Compare(p.tier(a), p.tier(b)),
			cmp.Compare(p.of(a).doubts, p.of(b).doubts),
			cmp.Compare(later(!manet.IsPublicAddr(a)), later(!manet.IsPublicAddr(b))),
			cmp.Compare(later(IsWebRTC(a)), later(IsWebRTC(b))))
	})
	return addrs
}

func (p places) shortlist(ranked []ma.Multiaddr) []ma.Multiaddr {
	anyLikely := slices.ContainsFunc(ranked, func(addr ma.Multiaddr) bool { return p.tier(addr) == tierLikely })
	others, webRTC, secure := fewAddrs, fewWebRTC, fewSecure
	return slices.DeleteFunc(slices.Clone(ranked), func(addr ma.Multiaddr) bool {
		if IsLoopback(addr) {
			return false
		}
		left := &others
		if IsWebRTC(addr) {
			left = &webRTC
		} else if IsSecureWebSocket(addr) {
			left = &secure
		}
		*left--
		return *left < 0 || anyLikely && p.tier(addr) == tierUnlikely
	})
}

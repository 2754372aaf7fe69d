package reach

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

var (
	mdnsGroup = &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353}
	// emptyQuery is a DNS header that asks nothing.
	emptyQuery = make([]byte, 12)
)

// problem says why nobody on the LAN can be found, if the system has said.
func (l *lan) problem() error {
	if refusal := l.refusal.Load(); refusal != nil {
		return fmt.Errorf("this machine refuses to send to the local network (%w): check its firewall, or on macOS allow Local Network access in System Settings", *refusal)
	}
	return nil
}

// checkAccess notes whether the system refuses multicast on every LAN. Zeroconf
// discards the errors of its own writes.
func (l *lan) checkAccess(interfaces []net.Interface) {
	var refusal *error
	for _, ip := range lanAddresses(interfaces) {
		// macOS denies Local Network access as "no route to host".
		errno, _ := errors.AsType[syscall.Errno](sendEmptyQuery(ip))
		if errno != syscall.EHOSTUNREACH && !errors.Is(errno, os.ErrPermission) {
			refusal = nil
			break
		}
		refusal = new(error(errno))
	}
	if l.refusal.Swap(refusal) != nil || refusal != nil {
		l.service.outlooksChanged()
	}
}

// lanAddresses returns the IPv4 addresses of interfaces, leaving out tunnels.
func lanAddresses(interfaces []net.Interface) (ips []net.IP) {
	for _, i := range interfaces {
		addrs, _ := i.Addrs() // one that has just gone has none
		for _, addr := range addrs {
			if subnet, ok := addr.(*net.IPNet); ok && subnet.IP.To4() != nil && i.Flags&net.FlagBroadcast != 0 {
				ips = append(ips, subnet.IP)
			}
		}
	}
	return ips
}

func sendEmptyQuery(from net.IP) error {
	conn, err := net.DialUDP("udp4", &net.UDPAddr{IP: from}, mdnsGroup)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write(emptyQuery)
	return err
}

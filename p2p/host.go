package p2p

import (
	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/reach"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/textfile"
)

// startHost makes the node's own, and returns the ports that it has chosen.
func (n *Node) startHost() (chosen []string, err error) {
	c := n.config
	last, err := n.book.LastPorts()
	if err != nil {
		return nil, err
	}
	certificate, err := n.readCertificate()
	if err != nil {
		return nil, err
	}
	n.announcer, err = announce.New(announce.Config{
		Addrs: c.Announce, What: "node", Self: wire.PeerOf(n.id.Client()), Certificate: certificate, Loopback: c.Loopback,
	})
	if err != nil {
		return nil, err
	}
	n.host, err = reach.NewHost(reach.HostConfig{
		Identity: n.id, Listen: c.Listen, Last: last, Loopback: c.Loopback, PortMap: c.PortMap, Browsers: c.Browsers, Certificate: certificate,
	})
	if err != nil {
		return nil, err
	}
	n.announcer.Resolve(n.host.Network().ListenAddresses(), n.tasks)
	if len(c.Announce) > 0 || certificate != nil {
		for _, doubt := range n.announcer.Doubts(n.host) {
			n.log.Warn(doubt)
		}
	}
	if len(c.Listen) > 0 {
		return nil, nil
	}
	return hostopts.Listening(n.host), nil
}

// readCertificate returns nil if there is none, and reads it again when it changes.
func (n *Node) readCertificate() (*hostopts.Certificate, error) {
	c, err := hostopts.NewCertificate(n.config.CertFile, n.config.KeyFile, n.config.Listen)
	if c == nil {
		return nil, err
	}
	return c, textfile.Watch(n.tasks, c.Load, func(err error) {
		if err != nil {
			n.log.Warn("keeping the certificate from before", "err", err.Error())
		}
	}, c.CertFile, c.KeyFile)
}

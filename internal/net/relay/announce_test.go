package relay

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/hostopts"
	"github.com/presencenode/presence-node/internal/net/wire"
)

func newAnnouncer(addrs []string, self peer.ID, cert *hostopts.Certificate) (*announce.Announcer, error) {
	return announce.New(announce.Config{Addrs: addrs, What: "relay", Self: self, Certificate: cert})
}

func ownAddrs(texts string) (addrs []ma.Multiaddr) {
	for text := range strings.FieldsSeq(texts) {
		addrs = append(addrs, ma.StringCast(text))
	}
	return addrs
}

func TestWhatIsGivenOut(t *testing.T) {
	const own = "/ip4/10.0.0.2/tcp/443/tls/ws /ip4/127.0.0.1/tcp/4002/ws /ip4/10.0.0.2/tcp/4001 /ip4/10.0.0.2/udp/4001/quic-v1 /ip6/::/tcp/4001"
	config, _ := withCertificate(t, Config{}, "*.example.org", time.Hour)
	cert := check(hostopts.NewCertificate(config.CertFile, config.KeyFile, nil))(t)
	check(0, cert.Load())(t)
	for announce, want := range map[string]string{
		// A host stands for each port, but not for one that only this machine can reach.
		"/dns/a.example.org": "[/dns/a.example.org/udp/4001/quic-v1 /dns/a.example.org/tcp/4001 /dns/a.example.org/tcp/443/tls/ws]",
		// The certificate is not for the IP address, so nodes are told a name that it is for.
		"/ip4/203.0.113.9": "[/ip4/203.0.113.9/udp/4001/quic-v1 /ip4/203.0.113.9/tcp/4001 /ip4/203.0.113.9/tcp/443/tls/sni/relay.example.org/ws]",

		"/dns/a.example.org/tcp/8443/wss /dnsaddr/example.org /dns/a.example.org/tcp/8443/wss": "[/dns/a.example.org/tcp/8443/wss /dnsaddr/example.org]",
	} {
		a := check(newAnnouncer(strings.Fields(announce), "", cert))(t)
		if got := fmt.Sprint(a.Replace(ownAddrs(own))); got != want {
			t.Errorf("%s gives %s, want %s", announce, got, want)
		}
	}
}

func TestAnAddressThatCannotWorkIsRefusedWithOneThatCan(t *testing.T) {
	self := identity.Guest().Client()
	for text, want := range map[string]string{
		"a.example.org":          "such as /dns/a.example.org",
		"203.0.113.9:4001":       "such as /ip4/203.0.113.9/tcp/4001",
		"https://a.example.org/": "such as /dns/a.example.org/tcp/443/tls/ws",
		"/ip4/0.0.0.0/tcp/4001":  "nobody can dial",
		"/ip4/203.0.113.9/tcp/0": "nobody can dial",
		"/ip4/203.0.113.9/tcp/1/p2p/" + string(identity.Guest().Client()): "this relay's is " + string(self),
	} {
		if _, err := newAnnouncer([]string{text}, wire.PeerOf(self), nil); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
	check(newAnnouncer([]string{"/ip4/203.0.113.9/tcp/1/p2p/" + string(self)}, wire.PeerOf(self), nil))(t)
}

func TestItWarnsOfAddressesThatNodesMayNotBeAbleToUse(t *testing.T) {
	t.Parallel()
	expired, _ := withCertificate(t, Config{}, "a.example.org", -time.Hour)
	misnamed, _ := withCertificate(t, Config{Announce: []string{"/dns/b.example.org/tcp/443/wss"}}, "a.example.org", time.Hour)
	for want, config := range map[string]Config{
		"no node can dial":         {Announce: []string{"/dns/a.example.org/udp/4001"}},
		"does not listen on that":  {Announce: []string{"/dns/a.example.org/udp/4001/quic-v1"}, Listen: []string{"/ip4/127.0.0.1/tcp/0"}},
		"listens only on loopback": {Announce: []string{"/dns/a.example.org"}},
		"certificate expired":      expired,
		"certificate is not for":   misnamed,
	} {
		if doubts := startRelay(t, config).Doubts(); len(doubts) != 1 || !strings.Contains(doubts[0], want) {
			t.Errorf("%+v gives %q, want %q", config, doubts, want)
		}
	}
}

func FuzzAnnounce(f *testing.F) {
	for _, text := range []string{"/dns/a.example.org", "wss://a.example.org:8443", "/tcp/1", "/ip6/::1/tcp/1/tls/sni/a/ws", "/p2p-circuit"} {
		f.Add(text)
	}
	own := ownAddrs("/ip4/10.0.0.2/tcp/4001 /ip4/10.0.0.2/tcp/443/tls/ws")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := newAnnouncer([]string{text}, "", nil)
		if err != nil && !errors.Is(err, ephemeral.ErrInvalid) || err == nil && len(a.Replace(own)) == 0 {
			t.Errorf("%q gives no address, and %v", text, err)
		}
	})
}

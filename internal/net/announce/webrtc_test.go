package announce

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/internal/tasks"
)

const webRTC = "/webrtc-direct/certhash/uEiALhKyzdNshfQ_2j8-g8XQYDp7gJgugRYx2Cs0GWvb2pg"

var listening = []ma.Multiaddr{ma.StringCast("/ip4/0.0.0.0/udp/4001" + webRTC), ma.StringCast("/ip4/0.0.0.0/udp/4001/quic-v1")}

// start has every name mean what answer returns. It gives a function for the addresses.
func start(t *testing.T, config Config, answer func() string) (given func() string) {
	a, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	a.lookup = func(context.Context, string, string) (ips []netip.Addr, err error) {
		for text := range strings.FieldsSeq(answer()) {
			ips = append(ips, netip.MustParseAddr(text))
		}
		if len(ips) == 0 {
			err = errors.New("no such host")
		}
		return ips, err
	}
	group := tasks.NewGroup()
	t.Cleanup(group.Stop)
	a.Resolve(listening, group)
	return func() string { return strings.ReplaceAll(fmt.Sprint(a.Replace(listening)), webRTC, "/WEBRTC") }
}

func TestBrowsersAreGivenAnIPAddressAndTheCertificatesHash(t *testing.T) {
	for announce, want := range map[string]string{
		"/ip4/203.0.113.9":                        "[/ip4/203.0.113.9/udp/4001/quic-v1 /ip4/203.0.113.9/udp/4001/WEBRTC]",
		"/dns/a.example":                          "[/dns/a.example/udp/4001/quic-v1 /ip4/203.0.113.7/udp/4001/WEBRTC]",
		"/dns6/a.example":                         "[/dns6/a.example/udp/4001/quic-v1]",
		"/dns/a.example/udp/5000/quic-v1":         "[/dns/a.example/udp/5000/quic-v1 /ip4/203.0.113.7/udp/5000/WEBRTC]",
		"/dns4/a.example/udp/5000/webrtc-direct":  "[/ip4/203.0.113.7/udp/5000/WEBRTC]",
		"/ip4/203.0.113.9/udp/5000/webrtc-direct": "[/ip4/203.0.113.9/udp/5000/WEBRTC]",
		"/dns/a.example/tcp/443/wss":              "[/dns/a.example/tcp/443/wss]",
		// The hash is that of another key.
		"/ip4/203.0.113.9/udp/5000/webrtc-direct/certhash/uEiDjuXU-qld-lLawin8mZWFZU75NqwpY-J_jnzh49-DUZw": "[/ip4/203.0.113.9/udp/5000/WEBRTC]",
	} {
		given := start(t, Config{Addrs: []string{announce}}, func() string { return "127.0.1.1 2001:db8::7 ::ffff:203.0.113.7" })
		if got := given(); got != want {
			t.Errorf("%s gives %s, want %s", announce, got, want)
		}
	}
}

func TestANameIsFollowedAndOutlastsAFailedLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answer atomic.Value
		answer.Store("")
		given := start(t, Config{Addrs: []string{"/dns/a.example/udp/1/webrtc-direct"}}, func() string { return answer.Load().(string) })
		for _, step := range [][2]string{{"203.0.113.7", "203.0.113.7"}, {"", "203.0.113.7"}, {"203.0.113.8", "203.0.113.8"}} {
			answer.Store(step[0])
			time.Sleep(lookupEvery + time.Second)
			if got := given(); got != "[/ip4/"+step[1]+"/udp/1/WEBRTC]" {
				t.Errorf("after the answer %q it gives %s", step[0], got)
			}
		}
	})
}

func TestLoopbackLooksUpNoName(t *testing.T) {
	given := start(t, Config{Addrs: []string{"/dns/a.example", "/dns/localhost/udp/1/webrtc-direct"}, Loopback: true}, func() string {
		t.Error("a name was looked up")
		return ""
	})
	if got := given(); got != "[/dns/a.example/udp/4001/quic-v1 /ip4/127.0.0.1/udp/1/WEBRTC]" {
		t.Errorf("it gives %s", got)
	}
}

package p2p_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/discovery"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/p2p"
)

// A noticeboard is a discovery service.
type noticeboard struct {
	mu      sync.Mutex
	notices map[string][]peer.AddrInfo
}

// A noticeboardClient fails its first call of each kind, as a DHT does before it
// has peers.
type noticeboardClient struct {
	*noticeboard
	node               *p2p.Node
	advertised, sought bool
}

func (c *noticeboardClient) Advertise(_ context.Context, name string, _ ...discovery.Option) (time.Duration, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.advertised {
		c.advertised = true
		return 0, errors.New("not ready")
	}
	self, err := peer.AddrInfoFromString(c.node.Addrs()[0])
	if err != nil {
		return 0, err
	}
	c.notices[name] = append(c.notices[name], *self)
	return time.Hour, nil
}

func (c *noticeboardClient) FindPeers(_ context.Context, name string, _ ...discovery.Option) (<-chan peer.AddrInfo, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.sought {
		c.sought = true
		return nil, errors.New("not ready")
	}
	found := make(chan peer.AddrInfo, len(c.notices[name]))
	for _, p := range c.notices[name] {
		found <- p
	}
	close(found)
	return found, nil
}

func TestMembersMeetThroughADiscoveryThatNeverLearnsTheURI(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	board := &noticeboard{notices: map[string][]peer.AddrInfo{}}
	var scopes []*ephemeral.Scope
	for _, secret := range [][]byte{nil, p2p.NewSecret()} {
		for range 2 {
			client := &noticeboardClient{noticeboard: board}
			var err error
			if client.node, err = p2p.New(ctx, p2p.Config{Loopback: true, Discovery: client}); err != nil {
				t.Fatal(err)
			}
			defer client.node.Close()
			scope, err := client.node.Open(ctx, ephemeral.Dataset{URI: "team://acme-corp", Secret: secret})
			if err != nil {
				t.Fatal(err)
			}
			scopes = append(scopes, scope)
		}
	}
	for _, scope := range scopes {
		for status := range scope.WatchStatus(ctx) {
			if status.State == ephemeral.Connected {
				break
			}
		}
		if status := scope.Status(); status.Neighbors != 1 {
			t.Errorf("the status is %+v, want one neighbor", status)
		}
	}

	board.mu.Lock()
	defer board.mu.Unlock()
	if names := slices.Collect(maps.Keys(board.notices)); len(names) != 2 || strings.Contains(strings.Join(names, " "), "acme-corp") {
		t.Errorf("advertised as %q, want one name for each secret, and no URI", names)
	}
}

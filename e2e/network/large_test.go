//go:build linux

package network

import (
	"strings"
	"testing"
	"time"
)

// This measures time, so it is not parallel. TCP is the hard case: all streams share one queue.
func TestSlowLinkCarriesALargeMessageAndHoldsUpNothingElse(t *testing.T) {
	const (
		size     = 2 << 20
		linkTime = size * 8 * time.Second / 2_000_000
	)
	for name, listen := range map[string]string{"quic": "/ip4/0.0.0.0/udp/0/quic-v1", "tcp": "/ip4/0.0.0.0/tcp/0"} {
		t.Run(name, func(t *testing.T) {
			lan := newSegment(t)
			slowHost := lan.newHost("10.1.0.3/24")
			run(t, lan.command("tc", "qdisc", "add", "dev", slowHost.port, "root", "tbf", "rate", "2mbit", "burst", "16kb", "latency", "5s"))
			flags := append([]string{"--listen", listen}, brisk...)
			ana, bo := lan.newHost("10.1.0.2/24").join(room, flags...), slowHost.join(room, flags...)
			for _, n := range []*node{ana, bo} {
				n.call("channel.open", params{"dataset": n.dataset, "tag": "file"}, nil)
			}
			within(t, patience, "meeting", together(ana, bo))

			start, worst := time.Now(), time.Duration(0)
			ana.notify("channel.publish", params{"dataset": ana.dataset, "tag": "file", "to": params{"clientId": bo.id}, "payload": strings.Repeat("x", size)})
			for arrived := false; !arrived; time.Sleep(100 * time.Millisecond) {
				sent := time.Now()
				ana.call("channel.publish", params{"dataset": ana.dataset, "tag": tag, "to": params{"clientId": bo.id}, "payload": "meanwhile"}, nil)
				for len(bo.receive(bo.inbox, "a message").Params.Payload) == size {
					arrived = true
				}
				if worst = max(worst, time.Since(sent)); !together(ana, bo)() || time.Since(start) > 2*linkTime {
					t.Fatalf("after %v, one shows the other idle, or it has yet to arrive", time.Since(start))
				}
			}
			t.Logf("it took %v where the link needs %v, and others at most %v", time.Since(start), linkTime, worst)
			if worst > maxAge {
				t.Errorf("want others under %v", maxAge)
			}
		})
	}
}

func TestReleasesForwardRetainedValuesAndRefuseCallsByName(t *testing.T) {
	t.Parallel()
	for _, release := range releaseBinaries {
		left, right := newSegment(t), newSegment(t)
		between := left.newHost("10.1.0.2/24").running(release)
		right.plug(between, "eth1", "10.2.0.2/24")
		old, ana := between.join(room), left.newHost("10.1.0.3/24").join(room)
		within(t, patience, "meeting", together(ana, old))
		ana.call("channel.open", params{"dataset": ana.dataset, "tag": tag, "retain": true}, nil)
		deliver(ana, old, nil, "at rest")

		late := right.newHost("10.2.0.3/24").join(room)
		if m := late.receive(late.inbox, "the value at rest"); m.Params.Payload != "at rest" {
			t.Errorf("a latecomer behind the release gets %+v", m.Params)
		}
		for method, payload := range map[string]string{"channel.request": "x", "channel.publish": strings.Repeat("x", 100_000)} {
			ana.request(method, params{"dataset": ana.dataset, "tag": tag, "to": params{"clientId": old.id}, "payload": payload})
			if m := ana.receive(ana.answers, "a refusal"); m.Error == nil || !strings.Contains(m.Error.Message, "a release that takes no requests") {
				t.Errorf("%s is answered with %+v", method, m)
			}
		}
		deliver(ana, old, params{"clientId": old.id}, "and nothing came between")
	}
}

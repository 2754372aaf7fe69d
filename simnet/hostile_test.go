package simnet_test

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
	"github.com/presencenode/presence-node/internal/virtual"
	"github.com/presencenode/presence-node/internal/wirepb"
	"github.com/presencenode/presence-node/simnet"
)

// liveHeap is in bytes, and counts every node of the network.
func liveHeap() int64 {
	synctest.Wait()
	runtime.GC()
	runtime.GC() // empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (w *world) wantGrowthUnder(limit, since int64) {
	w.Helper()
	if growth := liveHeap() - since; growth > limit {
		w.Errorf("the heap grew by %d kB, limit %d kB", growth>>10, limit>>10)
	}
}

// wantFlatHeap checks that an attack adds little to what one at least as large has
// left behind. That first one fills gossipsub's map of recent message ids, which
// never shrinks. The race detector, which makes signing slow, sees only the second.
func (w *world) wantFlatHeap(limit int64, first, second func()) {
	w.Helper()
	const idsExpire = 2 * time.Minute
	if virtual.RaceDetector {
		second()
		return
	}
	first()
	time.Sleep(idsExpire)
	before := liveHeap()
	second()
	time.Sleep(idsExpire)
	w.wantGrowthUnder(limit, before)
}

// A forger is a member that writes its own envelopes, as docs/protocol.md lays
// them out, so that it can speak as anyone whose key it has.
type forger struct {
	*recorder
	root  []byte
	topic []byte
	hello []byte // a presence payload that announces a client
}

// forger joins through peers, and copies the hello of a visitor.
func (w *world) forger(peers ...*simnet.Node) *forger {
	f := &forger{recorder: w.recorder(w.add(peers...))}
	f.root = must(hkdf.Extract(sha256.New, labelled("room", []byte(lobby.URI), nil), nil))
	f.topic = hex.AppendEncode(nil, f.expand(12, labelled("topic")))
	time.Sleep(time.Second)
	visitor := w.join(w.add(peers...))
	time.Sleep(time.Second)
	f.hello = f.by(visitor)[0].Payload
	f.stop()
	w.check(visitor.Stop())
	time.Sleep(time.Second)
	return f
}

func labelled(label string, parts ...[]byte) (out []byte) {
	for _, part := range append([][]byte{[]byte("presence-node/v1/" + label)}, parts...) {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(part))), part...)
	}
	return out
}

func (f *forger) expand(size int, info []byte) []byte {
	return must(hkdf.Expand(sha256.New, f.root, string(info), size))
}

// send broadcasts body in the name of device, signed with key.
func (f *forger) send(device ed25519.PublicKey, epoch uint64, body *wirepb.Body, key ed25519.PrivateKey) {
	when := binary.BigEndian.AppendUint64(nil, epoch)
	aead := must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(f.expand(32, labelled("seal", device, when))))))
	e := &wirepb.Envelope{Device: device, Epoch: epoch}
	e.Sealed = aead.Seal(nil, nil, must(proto.Marshal(body)), labelled("binding", f.topic, nil))
	digest := sha256.Sum256(e.GetSealed())
	e.Signature = ed25519.Sign(key, labelled("envelope", f.topic, nil, device, when, digest[:]))
	f.Flood(overlay.Record{Raw: must(proto.Marshal(e))})
}

func (f *forger) greeting(grant []byte) *wirepb.Body {
	return &wirepb.Body{Seq: 1, Grant: grant, Tag: overlay.Tag, Items: []*wirepb.Item{{Payload: f.hello}}}
}

// invent announces a client that does not exist.
func (f *forger) invent() *identity.Identity {
	id := identity.Guest()
	f.send(deviceOf(id), id.Epoch(), f.greeting(id.Grant()), id.DeviceKey())
	return id
}

func deviceOf(id *identity.Identity) ed25519.PublicKey {
	return id.DeviceKey().Public().(ed25519.PublicKey)
}

func TestMemberCannotSpeakAsAnother(t *testing.T) {
	onFullStack(t, simnet.Config{}, func(w *world) {
		room := w.crowd(2)
		a, victim := room[0], room[1].Identity()
		m, own := w.forger(a.Node), identity.Guest()
		room[1].focus("/mine")
		m.send(deviceOf(victim), victim.Epoch()+1, m.greeting(victim.Grant()), own.DeviceKey())
		m.send(deviceOf(own), own.Epoch(), m.greeting(victim.Grant()), own.DeviceKey())
		time.Sleep(time.Second)
		w.check(agree(room...)())

		// The same envelope with its own key and grant does count.
		invented := m.invent()
		time.Sleep(time.Second)
		if _, ok := a.room.Roster().Peer(invented.Client()); !ok {
			w.Fatal("the forger's envelopes are not well formed")
		}
	})
}

func TestTenThousandInventedClientsDisplaceNobodyAndFade(t *testing.T) {
	onFullStack(t, simnet.Config{Topology: simnet.Star, Strict: true}, func(w *world) {
		room := w.crowd(2)
		m := w.forger(room[0].Node)
		before := liveHeap()
		for range 10 {
			for range scaled(1000) {
				m.invent()
				time.Sleep(time.Millisecond)
			}
			w.wantChangesSeen(room...)
		}
		w.wantGrowthUnder(12<<20, before)
		time.Sleep(75 * time.Second)
		room = append(room, w.join(w.add()))
		w.within(time.Second, agree(room...))
		w.wantSteady(room...)
	})
}

// The tables are small so that they fill quickly, and the pace is just over the
// budget for new clients, so that none of that is left for anyone else.
func TestEndlessInventedClientsCostNoMoreMemoryAndSilenceNobody(t *testing.T) {
	const clients = 100
	config := simnet.Config{Topology: simnet.Star, Strict: true, Limits: ephemeral.Limits{Clients: clients}}
	onFullStack(t, config, func(w *world) {
		w.presence.Limits.Clients = clients
		room := w.crowd(3)
		speaker, listener := w.talker(room[1].Node), w.talker(room[2].Node)
		speaker.say("before")
		m := w.forger(room[0].Node)
		invent := func(count int, gap time.Duration) {
			for range count {
				m.invent()
				time.Sleep(gap)
			}
		}
		siege := func(name string, rounds int) {
			invent(1100, time.Millisecond)
			for round := range rounds {
				invent(2*clients, 17*time.Millisecond)
				speaker.say(name + strconv.Itoa(round))
				invent(10, 17*time.Millisecond)
				w.check(listener.hears(name + strconv.Itoa(round))())
			}
		}
		w.wantFlatHeap(500<<10, func() { siege("first", 6) }, func() { siege("second", 2) })
		w.wantChangesSeen(room...)
		w.wantSteady(room...)
	})
}

// wantChangesSeen has everyone move, and be seen to within a second.
func (w *world) wantChangesSeen(peers ...*peer) {
	w.Helper()
	for _, p := range peers {
		p.focus(time.Now().Format("/04:05.000"))
	}
	w.within(time.Second, seeEachOther(peers...))
}

func TestFloodStarvesNeitherPresenceNorUnicast(t *testing.T) {
	onFullStack(t, simnet.Config{Limits: ephemeral.Limits{QueueBytes: 256 << 10}}, func(w *world) {
		room := w.crowd(2)
		a, b := w.talker(room[0].Node), w.talker(room[1].Node)
		stalled := must(a.scope.Channel("noise", ephemeral.ChannelOptions{})).Subscribe()
		m, id := w.forger(a.Node), identity.Guest()
		body := &wirepb.Body{Grant: id.Grant(), Tag: "noise", Items: []*wirepb.Item{{Payload: make([]byte, 1000)}}}

		// Three times the rate that a sender is allowed, and 6 MB in all.
		flood := func() {
			ctx, stop := context.WithCancel(w.Context())
			defer stop()
			go func() {
				for ctx.Err() == nil {
					for range 30 {
						body.Seq++
						m.send(deviceOf(id), id.Epoch(), body, id.DeviceKey())
					}
					time.Sleep(10 * time.Millisecond)
				}
			}()
			for range 6 {
				time.Sleep(300 * time.Millisecond)
				w.wantChangesSeen(room...)
				if _, err := a.channel.Send(ctx, ephemeral.Recipient{Client: b.Self().Client}, nil); err != nil {
					w.Fatal(err)
				}
			}
		}
		w.wantFlatHeap(1<<20, flood, flood)
		if first := must(stalled.Next(w.Context())); first.From.Client != id.Client() {
			w.Fatalf("the flood came from %v", first.From)
		}
		w.wantSteady(room...)
	})
}

func TestPeerThatSendsGarbageIsShutOut(t *testing.T) {
	onFullStack(t, simnet.Config{}, func(w *world) {
		room := w.crowd(3)
		node := w.add(room[0].Node)
		m := w.recorder(node)
		time.Sleep(time.Second)
		raw := m.Sign(make([]byte, 500), false).Raw
		for size := range raw {
			m.Flood(overlay.Record{Raw: raw[:size]})
		}
		for range 10 {
			time.Sleep(5 * time.Second)
			if neighbors := node.Neighbors(lobby.URI); len(neighbors) > 0 {
				w.Fatalf("it is still linked to %v", neighbors)
			}
			w.wantChangesSeen(room...)
		}
		w.wantSteady(room...)
	})
}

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
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/overlay"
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

// wantChangesSeen has everyone move, and be seen to within a second.
func (w *world) wantChangesSeen(peers ...*peer) {
	w.Helper()
	for _, p := range peers {
		p.focus(time.Now().Format("/04:05.000"))
	}
	w.within(time.Second, seeEachOther(peers...))
}

func TestFloodStarvesNeitherPresenceNorUnicast(t *testing.T) {
	onFullStack(t, simnet.Config{}, func(w *world) {
		room := w.crowd(2)
		a, b := w.talker(room[0].Node), w.talker(room[1].Node)
		stalled := must(a.scope.Channel("noise", ephemeral.ChannelOptions{})).Subscribe()
		m, id := w.forger(a.Node), identity.Guest()
		before := liveHeap()

		// Three times the rate that a sender is allowed, and 40 MB in all.
		ctx, stop := context.WithCancel(w.Context())
		defer stop()
		go func() {
			body := &wirepb.Body{Grant: id.Grant(), Tag: "noise", Items: []*wirepb.Item{{Payload: make([]byte, 4000)}}}
			for ctx.Err() == nil {
				for range 30 {
					body.Seq++
					m.send(deviceOf(id), id.Epoch(), body, id.DeviceKey())
				}
				time.Sleep(10 * time.Millisecond)
			}
		}()
		for range scaled(10) {
			time.Sleep(300 * time.Millisecond)
			w.wantChangesSeen(room...)
			if _, err := a.channel.Send(ctx, ephemeral.Recipient{Client: b.Self().Client}, nil); err != nil {
				w.Fatal(err)
			}
		}
		stop()
		time.Sleep(time.Minute)
		w.wantGrowthUnder(16<<20, before) // the stalled subscription may hold 8 MiB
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
		for size := range len(raw) {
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

package p2p

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"google.golang.org/protobuf/proto"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/net/direct"
	"github.com/presencenode/presence-node/internal/net/wire"
	"github.com/presencenode/presence-node/internal/wirepb"
)

func framed(messages ...proto.Message) (raw []byte) {
	for _, m := range messages {
		raw = append(binary.AppendUvarint(raw, uint64(proto.Size(m))), must(proto.Marshal(m))...)
	}
	return raw
}

// line opens a call stream by hand, as a member.
func (w *world) line(id *identity.Identity, to *member) *wire.Stream {
	from, keys := w.host(id), to.room.keys
	s := w.stream(from, to, direct.CallProtocol)
	w.check(s.Send(&wirepb.CallHello{Topic: keys.Topic, Proof: keys.Proof(string(from.ID()), string(to.host.ID()))}))
	w.check(s.Receive(&wirepb.CallHello{}, 1024))
	return s
}

// handled has m answer with nothing, and returns who has asked.
func (m *member) handled() <-chan ephemeral.Sender {
	askers := make(chan ephemeral.Sender, 1000)
	m.channel.Handle(func(_ context.Context, request ephemeral.Message) ([]byte, error) {
		askers <- request.From
		return nil, nil
	})
	return askers
}

func TestStrangerGetsNothingFromACallStream(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, id := w.join(w.start(Config{})), identity.Guest()
		askers, spy, keys := ana.handled(), w.host(id), ana.room.keys
		for _, hello := range []*wirepb.CallHello{
			{Topic: "another"}, {Topic: keys.Topic}, {Topic: keys.Topic, Proof: keys.Proof("someone else", string(ana.host.ID()))},
		} {
			s := w.stream(spy, ana, direct.CallProtocol)
			w.check(s.Send(hello, &wirepb.Call{Kind: wirepb.Call_REQUEST, Tag: "chat", Grant: id.Grant()}))
			if answer, _ := io.ReadAll(s); len(answer) > 0 || len(askers) > 0 {
				w.Errorf("%v is answered with %x, and %d requests are handled", hello, answer, len(askers))
			}
		}
	})
}

func TestCallerGivesNoPayloadToAStrangerAndTakesNoForgedReply(t *testing.T) {
	for _, isMember := range []bool{false, true} {
		inWorld(t, func(w *world) {
			ana, id := w.join(w.start(Config{})), identity.Guest()
			w.join(w.start(Config{}, ana.Node))
			mal, keys := w.host(id), ana.room.keys
			var got wirepb.Call
			mal.SetStreamHandler(direct.CallProtocol, func(raw network.Stream) {
				s, hello := wire.Framed(raw), &wirepb.CallHello{}
				_ = s.Receive(hello, 1024)
				if isMember {
					hello.Proof = keys.Proof(string(mal.ID()), string(ana.host.ID()))
				}
				_ = s.Send(hello)
				_ = s.Receive(&got, 1024)
				_ = s.Send(&wirepb.Call{Kind: wirepb.Call_REPLY, Grant: identity.Guest().Grant()})
			})
			w.check(mal.Connect(w.Context(), ana.reach.Self()))
			time.Sleep(time.Second)
			_, err := ana.channel.Request(w.Context(), ephemeral.Outgoing{To: ephemeral.Recipient{Client: id.Client()}, Payload: []byte("secret")})
			if time.Sleep(time.Second); !errors.Is(err, ephemeral.ErrUnreachable) || (len(got.GetPayload()) > 0) != isMember {
				w.Errorf("with a proof %t, the request gives %v, and the other end has %v", isMember, err, &got)
			}
		})
	}
}

func TestOnlyAnAnswerNamesTheCalleesAgent(t *testing.T) {
	inWorld(t, func(w *world) {
		ana, id := w.join(w.start(Config{})), identity.Guest()
		s := w.line(id, ana)
		named := func(kind wirepb.Call_Kind) bool {
			var answer wirepb.Call
			w.check(s.Send(&wirepb.Call{Kind: kind, Tag: "chat", Grant: id.Grant()}))
			w.check(s.Receive(&answer, 1024))
			return len(answer.GetGrant()) > 0
		}
		if named(wirepb.Call_REQUEST) || named(wirepb.Call_MESSAGE) {
			w.Error("a refusal or an acknowledgement names it")
		}
		if ana.handled(); !named(wirepb.Call_REQUEST) {
			w.Error("a reply does not")
		}
	})
}

func TestSenderThatStallsIsCutOffAndFreesItsMemory(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{Limits: ephemeral.Limits{DirectBytes: 100_000}}))
		bo := w.join(w.start(Config{}, ana.Node))
		for range 4 {
			id := identity.Guest()
			w.check(w.line(id, ana).Send(&wirepb.Call{Kind: wirepb.Call_MESSAGE, Tag: "chat", Size: 100_000, Grant: id.Grant()}))
		}
		time.Sleep(time.Second)
		send := func(size int) error {
			_, err := bo.channel.Send(w.Context(), ephemeral.Recipient{Client: ana.Self().Client}, make([]byte, size))
			return err
		}
		if err := send(100_001); !errors.Is(err, ephemeral.ErrTooLarge) || !strings.Contains(err.Error(), "limit 100000") {
			w.Errorf("past the receiver's limit: %v", err)
		}
		if err := send(100_000); !errors.Is(err, ephemeral.ErrBusy) {
			w.Errorf("while its memory is taken: %v", err)
		}
		time.Sleep(20 * time.Second)
		w.check(send(100_000))
	})
}

func FuzzCallStream(f *testing.F) {
	id := identity.Guest()
	// The fuzzer cannot sign, so a grant of these bytes is replaced by a true one.
	grant := bytes.Repeat([]byte("g"), len(id.Grant()))
	request := func(size uint64, payload string) *wirepb.Call {
		return &wirepb.Call{Kind: wirepb.Call_REQUEST, Tag: "chat", Grant: grant, Size: size, Payload: []byte(payload)}
	}
	piece := func(size uint64) *wirepb.Call { return &wirepb.Call{Kind: wirepb.Call_PIECE, Size: size} }
	for _, seed := range [][]byte{
		framed(request(1, "x"), request(2, "x")), framed(request(1<<63, "")), framed(request(70_000, ""), piece(1<<40)),
		framed(request(70_000, ""), piece(0)), framed(piece(1)), {0xff, 0xff, 0xff, 0xff, 0x0f},
		framed(&wirepb.Call{Kind: wirepb.Call_REQUEST, Tag: "chat", Grant: identity.Guest().Grant()}),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		inWorld(t, func(w *world) {
			ana := w.join(w.start(Config{}))
			askers, s := ana.handled(), w.line(id, ana)
			_, _ = s.Write(bytes.ReplaceAll(frames, grant, id.Grant()))
			_ = s.CloseWrite()
			_, _ = io.Copy(io.Discard, s)
			for len(askers) > 0 {
				if from := <-askers; from.Agent != id.Agent() || from.Client != id.Client() {
					w.Errorf("a request is from %v", from)
				}
			}
			bo := w.join(w.start(Config{}, ana.Node))
			must(bo.channel.Request(w.Context(), ephemeral.Outgoing{To: ephemeral.Recipient{Client: ana.Self().Client}}))
		})
	})
}

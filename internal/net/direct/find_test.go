package direct

import (
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/wirepb"
)

// stubRoom is a Room and a Dialer that can do only what a question needs.
type stubRoom struct {
	Room
	Dialer
	located func(peer.AddrInfo)
}

func (r stubRoom) Located(p peer.AddrInfo) { r.located(p) }
func (stubRoom) Self() peer.AddrInfo       { return peer.AddrInfo{} }

// A send that started first would find no address, and ask the whole room again.
func TestTheRoomHasAnAnswersAddressesBeforeTheAskerActsOnIt(t *testing.T) {
	var q *question
	located := 0
	room := stubRoom{located: func(peer.AddrInfo) {
		if located++; len(q.answers) > 0 {
			t.Error("the asker had the answer first")
		}
	}}
	s := NewSender(Config{Room: room, Dialer: room})
	defer s.Close()
	q = s.newQuestion(&wirepb.Find{Agent: "ana"})
	defer q.close()

	s.TakeAnswer(q.find.GetId(), ephemeral.Sender{Agent: "bo", Client: "phone"}, peer.AddrInfo{ID: "phone"})
	s.TakeAnswer(q.find.GetId(), ephemeral.Sender{Agent: "ana", Client: "laptop"}, peer.AddrInfo{ID: "laptop"})
	if located != 1 || len(q.answers) != 1 || (<-q.answers).ID != "laptop" {
		t.Errorf("%d answers were taken, want only Ana's", located)
	}
}

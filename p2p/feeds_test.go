package p2p

import (
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/internal/proto/envelope"
	"github.com/presencenode/presence-node/internal/proto/links"
	"github.com/presencenode/presence-node/internal/proto/order"
	"github.com/presencenode/presence-node/internal/wirepb"
)

const moveGap = time.Second / 30

// A screen is a member with the coalescing tag "cursor" open, and all that has come on it.
type screen struct {
	*member
	cursor *ephemeral.Channel

	mu    sync.Mutex
	moves []arrivedMove
}

type arrivedMove struct {
	ephemeral.Message
	at time.Time
}

func (m *member) screen() *screen {
	s := &screen{member: m, cursor: must(m.scope.Channel("cursor", ephemeral.ChannelOptions{Coalesce: true}))}
	sub := s.cursor.Subscribe()
	go func() {
		for message := range sub.Messages(context.Background()) {
			s.mu.Lock()
			s.moves = append(s.moves, arrivedMove{message, time.Now()})
			s.mu.Unlock()
		}
	}()
	return s
}

func screensOf(members []*member) (screens []*screen) {
	for _, m := range members {
		screens = append(screens, m.screen())
	}
	return screens
}

func (s *screen) set(key, value string) {
	must(s.cursor.Post(s.w.Context(), ephemeral.Outgoing{Key: key, Payload: []byte(value)}))
}

// stroke moves the mouse from 1 to last.
func (s *screen) stroke(last int) {
	for i := range last {
		time.Sleep(moveGap)
		s.set("mouse", strconv.Itoa(1+i))
	}
}

func (s *screen) arrived() []arrivedMove {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.moves)
}

// wantShown waits for as long as a last value may take.
func wantShown(want map[string]string, screens ...*screen) {
	screens[0].w.Helper()
	time.Sleep(1500 * time.Millisecond)
	for i, s := range screens {
		got := map[string]string{}
		for _, move := range s.arrived() {
			got[move.Key] = string(move.Payload)
		}
		if !maps.Equal(got, want) {
			s.w.Errorf("screen %d shows %d keys, want %d: %.80s", i, len(got), len(want), fmt.Sprint(got))
		}
	}
}

func TestAMoveCostsEachMemberOneCompactCopy(t *testing.T) {
	inWorld(t, func(w *world) {
		const moves = 90
		room := screensOf(w.room(9))
		received := func() (bytes uint64) {
			for _, s := range room {
				bytes += s.Stats().BytesIn
			}
			return bytes
		}
		room[3].stroke(10)
		before := received()
		room[3].stroke(moves)
		others := slices.Delete(slices.Clone(room), 3, 4)
		wantShown(map[string]string{"mouse": strconv.Itoa(moves)}, others...)
		if each := (received() - before) / moves / uint64(len(others)); each > 88 {
			w.Errorf("a move costs each member %d bytes, where one compact copy is 74", each)
		}
		for _, s := range others {
			if got := s.arrived(); len(got) != 10+moves || got[len(got)-1].From != room[3].Self() {
				w.Errorf("%d moves arrived, the last from %v", len(got), got[len(got)-1].From)
			}
		}
	})
}

func TestTheLastValueOfEveryKeyArrivesHoweverManyThereAre(t *testing.T) {
	inWorld(t, func(w *world) {
		room, want := screensOf(w.room(3)), map[string]string{}
		for i := range 1200 {
			key := strconv.Itoa(i % 1100)
			want[key] = strconv.Itoa(i)
			if i%400 == 0 {
				want[key] = strings.Repeat("too large for a feed", 300)
			}
			room[0].set(key, want[key])
			time.Sleep(2 * time.Millisecond)
		}
		wantShown(want, room[1:]...)
		if drops := room[1].Stats().Drops; drops["invalid"] > 0 {
			w.Errorf("drops are %v", drops)
		}
	})
}

func TestTheLastValueArrivesThoughItsAuthorLeavesAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		room := screensOf(w.room(4))
		room[0].stroke(20)
		w.check(room[0].Close())
		wantShown(map[string]string{"mouse": "20"}, room[1:]...)
	})
}

func TestAValueDoesNotEndAFlushOfWhatItOvertakes(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{})).screen()
		w.downlink = 2_000_000
		bo := w.join(w.start(Config{}, ana.Node)).screen()
		time.Sleep(time.Second)
		lines := slices.Repeat([]string{strings.Repeat("x", 60_000)}, 6)
		for _, line := range lines {
			must(must(ana.channel.Post(w.Context(), ephemeral.Outgoing{Payload: []byte(line)})).Wait(w.Context()))
		}
		ana.set("mouse", "1")
		w.check(ana.cursor.Flush(w.Context()))
		w.check(ana.channel.Flush(w.Context()))
		w.check(ana.Close())
		bo.wantHeard(lines...)
		wantShown(map[string]string{"mouse": "1"}, bo)
	})
}

func TestASlowMemberGetsFewerMovesAndNotOlderOnes(t *testing.T) {
	inWorld(t, func(w *world) {
		const moves = 150
		room := screensOf(w.room(3))
		w.downlink = 256_000
		slow := w.join(w.start(Config{}, room[0].Node)).screen()
		time.Sleep(3 * time.Second)
		// Between them the movers send three times what its link carries, so if all
		// queued, half would be over 5 s old.
		for range moves {
			time.Sleep(moveGap)
			for i, s := range room {
				s.set(strconv.Itoa(i), fmt.Sprintf("%-1000d", time.Now().UnixNano()))
			}
		}
		last := fmt.Sprintf("%-1000d", time.Now().UnixNano())
		time.Sleep(5 * time.Second) // its line loses packets, and QUIC backs off
		wantShown(map[string]string{"0": last, "1": last, "2": last}, slow)
		var ages []time.Duration
		for _, move := range slow.arrived() {
			ages = append(ages, move.at.Sub(time.Unix(0, must(strconv.ParseInt(strings.TrimSpace(string(move.Payload)), 10, 64)))))
		}
		if slices.Sort(ages); ages[len(ages)/2] > 1500*time.Millisecond {
			w.Errorf("%d moves arrived, half of them over %v old", len(ages), ages[len(ages)/2])
		}
		if got := len(room[0].arrived()); got < 2*moves*95/100 {
			w.Errorf("a fast member got %d of %d moves", got, 2*moves)
		}
	})
}

func moved(author *envelope.Author, seq uint64, value string) []byte {
	batch := ephemeral.Batch{Tag: "cursor", Coalesce: true, Items: []ephemeral.Item{{Key: "mouse", Payload: []byte(value)}}}
	return author.Broadcast(seq, batch, order.Stamp{})
}

// A sent is a value as a handmade neighbor sends it: whole if it has an envelope.
type sent struct {
	alias, seq     uint64
	envelope, rest []byte
}

func (v sent) compact() []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(nil, v.alias), v.seq), v.rest...)
}

// sendValues sends each in a frame of its own.
func (h *handmade) sendValues(values ...sent) {
	for _, v := range values {
		frame := &wirepb.Feeds{Compact: [][]byte{v.compact()}}
		if v.envelope != nil {
			frame = &wirepb.Feeds{Whole: []*wirepb.Whole{{Alias: v.alias, Envelope: v.envelope}}}
		}
		h.w.check(h.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Feeds{Feeds: frame}}))
	}
}

func compact(keys envelope.Keys, raw []byte) sent {
	v := keys.OpenValue(raw)
	return sent{alias: 1, seq: v.Seq, rest: v.Content.(*envelope.Parts).Compact}
}

func TestAForgedValueIsRefusedAndGoesNoFurther(t *testing.T) {
	// Mal has passed on Zoe's first move under the alias 1, and alters her second.
	keys := envelope.DeriveKeys(lobby)
	zoe, other := newAuthor(keys, identity.Guest()), newAuthor(keys, identity.Guest())
	for name, forge := range map[string]func(*sent){
		"another payload":      func(v *sent) { v.rest[len(v.rest)-1]++ },
		"a later number":       func(v *sent) { v.seq = 1 << 60 },
		"one more payload":     func(v *sent) { v.rest = append(v.rest, 0) },
		"no signature":         func(v *sent) { v.rest = v.rest[ed25519.SignatureSize:] },
		"another's signature":  func(v *sent) { *v = compact(keys, moved(other, 2, "2")) },
		"an unknown alias":     func(v *sent) { v.alias = 513 },
		"an ordered broadcast": func(v *sent) { v.envelope = said(zoe, 2, "hi") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				room := screensOf(w.room(2))
				mal := w.handmadeWith(room[0].member, links.Feeds)
				forged := compact(keys, moved(zoe, 2, "2"))
				forge(&forged)
				mal.sendValues(sent{alias: 1, envelope: moved(zoe, 1, "1")}, forged)
				wantShown(map[string]string{"mouse": "1"}, room...)
				room[0].wantHeard()
				if near, far := room[0].Stats().Drops["invalid"], room[1].Stats().Drops["invalid"]; near != 1 || far != 0 {
					w.Errorf("%d were invalid at its neighbor, and %d beyond", near, far)
				}
				mal.sendValues(compact(keys, moved(zoe, 3, "3")))
				wantShown(map[string]string{"mouse": "3"}, room...)
			})
		})
	}
}

func TestANeighborThatKeepsForgingValuesIsBanned(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{})).screen()
		mal, keys := w.handmadeWith(ana.member, links.Feeds), ana.room.keys
		zoe := newAuthor(keys, identity.Guest())
		forged := compact(keys, moved(zoe, 2, "2"))
		forged.seq++
		mal.sendValues(sent{alias: 1, envelope: moved(zoe, 1, "1")})
		frame := &wirepb.Feeds{Compact: slices.Repeat([][]byte{forged.compact()}, 1000)}
		w.check(mal.link.Send(&wirepb.LinkFrame{Kind: &wirepb.LinkFrame_Feeds{Feeds: frame}}))
		wantShown(map[string]string{"mouse": "1"}, ana)
		if stats := ana.Stats(); stats.Links > 0 || stats.Drops["invalid"] > 40 {
			w.Errorf("%d links are left, after %d signatures were checked", stats.Links, stats.Drops["invalid"])
		}
	})
}

func TestAReplayedValueIsRefusedEvenOnceItsFeedIsForgotten(t *testing.T) {
	inWorld(t, func(w *world) {
		ana := w.join(w.start(Config{})).screen()
		mal, keys := w.handmadeWith(ana.member, links.Feeds), ana.room.keys
		zoe, loud := newAuthor(keys, identity.Guest()), newAuthor(keys, identity.Guest())
		second := compact(keys, moved(zoe, 2, "2"))
		mal.sendValues(sent{alias: 1, envelope: moved(zoe, 1, "1")}, second, second)
		for i := range uint64(1100) {
			batch := ephemeral.Batch{Tag: "other", Coalesce: true, Items: []ephemeral.Item{{Key: fmt.Sprint(i)}}}
			mal.sendValues(sent{alias: 2, envelope: loud.Broadcast(1+i, batch, order.Stamp{})})
		}
		time.Sleep(time.Second)
		before := ana.Stats().Drops["duplicate"]
		mal.sendValues(second)
		wantShown(map[string]string{"mouse": "2"}, ana)
		if moves, refused := len(ana.arrived()), ana.Stats().Drops["duplicate"]-before; moves != 2 || refused != 1 {
			w.Errorf("%d moves were delivered, and %d replays refused", moves, refused)
		}
	})
}

func TestANeighborWithoutFeedsGetsAndGivesValuesAsBroadcasts(t *testing.T) {
	inWorld(t, func(w *world) {
		room := screensOf(w.room(2))
		old, keys := w.handmade(room[1].member), room[0].room.keys
		room[0].stroke(10)
		time.Sleep(time.Second)
		old.mu.Lock()
		if old.broadcasts != 10 {
			w.Errorf("it got %d of 10 moves", old.broadcasts)
		}
		old.mu.Unlock()
		w.check(old.gossip.Send(publication(keys.Topic, moved(newAuthor(keys, identity.Guest()), 1, "old"))))
		wantShown(map[string]string{"mouse": "old"}, room...)
	})
}

package p2p

import (
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
)

func TestTheLastOfThoseWhoCameByOneTicketIsAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		room := []*member{w.join(w.start(Config{}))}
		for range 11 {
			room = append(room, w.enter(w.start(Config{}), room[0]))
		}
		ticket := must(room[0].Ticket(lobby.URI))
		time.Sleep(time.Minute)
		for _, m := range room[:11] {
			w.check(m.Close())
			w.check(m.host.Close())
			time.Sleep(10 * time.Second)
		}
		must(room[11].OpenTicket(w.Context(), ticket)) // as a second window does
		for range 60 {
			room[11].wantState(ephemeral.Alone)
			time.Sleep(time.Second)
		}
	})
}

func TestAnInviterThatComesBackKnowingNobodyIsFound(t *testing.T) {
	for _, away := range []time.Duration{time.Second, time.Minute, time.Hour} {
		inWorld(t, func(w *world) {
			inviter := w.join(w.start(Config{}))
			for range 3 {
				w.enter(w.start(Config{}), inviter)
			}
			time.Sleep(time.Minute)
			w.check(inviter.Close())
			time.Sleep(away)
			for _, c := range inviter.host.Network().Conns() {
				w.check(c.Close())
			}
			back := w.join(w.start(Config{Host: inviter.host})) // at the same address
			time.Sleep(min(max(away/10, 6*time.Second), 6*time.Minute))
			back.wantState(ephemeral.Connected)
		})
	}
}

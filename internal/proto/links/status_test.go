package links

import (
	"errors"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
)

var (
	connecting = ephemeral.Status{State: ephemeral.Connecting}
	alone      = ephemeral.Status{State: ephemeral.Alone}
)

func disconnected(reason string) ephemeral.Status {
	return ephemeral.Status{State: ephemeral.Disconnected, Reason: reason}
}

func TestEmptyRoomIsAloneOnceDiscoveryHasHadItsTime(t *testing.T) {
	want(t, "with no discovery", newDriver(t).after(0).Status(), alone)
	d := newDriver(t)
	d.SetOutlook(Outlook{Discovers: true})
	want(t, "at first", d.after(1499*ms).Status(), connecting)
	want(t, "after 1.5 s", d.after(ms).Status(), alone)
	d.SetOutlook(Outlook{Discovers: true, Problem: errors.New("no relay")})
	want(t, "with a problem", d.after(0).Status(), disconnected("no relay"))
}

func TestStatusSaysWhyADialFailedIfThePeerOughtToAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		from   Source
		err    error
		status ephemeral.Status
	}{
		"dead inviter":       {Invited, ErrNoAnswer, disconnected("cannot reach ana: no answer")},
		"inviter elsewhere":  {Invited, ErrDeclined, alone},
		"dead hearsay":       {Hearsay, ErrNoAnswer, alone},
		"anyone's bad clock": {Hearsay, ErrClock, disconnected("cannot reach ana: " + ErrClock.Error())},
	} {
		d := newDriver(t)
		d.dialErr = c.err
		d.learn(c.from, peer("ana"))
		want(t, name, d.Status(), c.status)
	}
}

func TestConnectingLastsThreeSecondsAtMost(t *testing.T) {
	d := newDriver(t)
	d.learn(Invited, peer("ana"))
	want(t, "at first", d.after(2999*ms).Status(), connecting)
	want(t, "after 3 s", d.after(ms).Status(), disconnected("cannot reach ana: no answer"))
}

func TestStatusTellsALostNeighborFromOneThatLeft(t *testing.T) {
	d := deafDriver(t, 2)
	want(t, "linked", d.Status(), ephemeral.Status{State: ephemeral.Connected, Neighbors: 2})
	d.lose(d.LinkTo("n0"))
	d.hearGoodbye(d.LinkTo("n1"), Goodbye{Reason: Left})
	want(t, "cut off", d.Status(), disconnected("lost the link to n0"))
	want(t, "after redials", d.after(60*sec).Status(), disconnected("cannot reach n0: no answer"))
	want(t, "changes reported", d.count(StatusChanged), 1)
	d.hearGoodbye(d.accept("n0"), Goodbye{Reason: Left})
	want(t, "all have left", d.Status(), alone)
}

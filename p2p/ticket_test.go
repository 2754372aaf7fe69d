package p2p

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/presencenode/presence-node/ephemeral"
)

func TestATicketOpensHoweverItWasCopied(t *testing.T) {
	v := readVectors()
	want := Ticket{Dataset: v.dataset(), Addrs: v.TicketAddrs, Relays: v.TicketRelays}
	for _, text := range []string{
		v.Ticket,
		"  " + v.Ticket + "\r\n",
		strings.ToUpper(v.Ticket),
		v.Ticket[:72] + "\r\n  " + v.Ticket[72:144] + "\n" + v.Ticket[144:],
	} {
		got, err := ParseTicket(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestAURIIsATicketWithNoWayIn(t *testing.T) {
	got, err := ParseTicket(" Demo://Lobby ")
	if diff := cmp.Diff(Ticket{Dataset: ephemeral.Dataset{URI: "demo://Lobby"}}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestADamagedTicketIsRefusedWithTheCause(t *testing.T) {
	whole := readVectors().Ticket
	damaged := map[string]string{
		"lobby":                   "local id",
		`"` + whole + `"`:         "stray characters",
		"presence2x" + whole[10:]: "upgrade",
	}
	for i := len("presence1x"); i < len(whole); i++ {
		damaged[whole[:i]] = "cut short"
		damaged[whole[:i]+"0"+whole[i+1:]] = "damaged"
	}
	for text, want := range damaged {
		if _, err := ParseTicket(text); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		} else if strings.Contains(err.Error(), whole[10:40]) {
			t.Errorf("the error repeats the ticket, which holds a secret: %v", err)
		}
	}
}

func FuzzTicket(f *testing.F) {
	for _, seed := range []string{readVectors().Ticket, "demo://lobby", "presence1x", "presence1xaaaaaaa", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := ParseTicket(text)
		if err != nil || len(first.String()) > maxTicketBytes {
			return
		}
		again, err := ParseTicket(first.String())
		if diff := cmp.Diff(first.Dataset, again.Dataset, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

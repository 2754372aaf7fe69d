package ticket

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
)

type seatVectors struct {
	Owner        identity.AgentID
	Seat, Ticket string
}

func readSeatVectors() (v seatVectors) {
	must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/vectors-seats.json")), &v))
	return v
}

// readOwned returns the invitation of the vectors.
func readOwned() Ticket {
	v, seats := readVectors(), readSeatVectors()
	t := Ticket{Dataset: v.dataset(), Addrs: v.TicketAddrs, Relays: v.TicketRelays}
	t.Dataset.Owner, t.Dataset.Seat = seats.Owner, must(hex.DecodeString(seats.Seat))
	return t
}

func TestAnInvitationIsWrittenAndReadAsInTheVectors(t *testing.T) {
	want, text := readOwned(), readSeatVectors().Ticket
	if got := want.String(); got != text {
		t.Errorf("got %s, want %s", got, text)
	}
	seatless := want
	seatless.Dataset.Seat = nil
	for _, pasted := range []string{
		text, strings.ToUpper(text), "Ticket: " + text[:72] + "\r\n> " + text[72:] + " see you", "https://app.example/#" + text,
		seatless.String() + " and then " + text,
	} {
		got, err := Parse(pasted)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", pasted, err, diff)
		}
	}
}

func TestNoSlipTurnsAnInvitationIntoAnotherRoomOrSeat(t *testing.T) {
	whole, unowned, other := readSeatVectors().Ticket, readVectors().Ticket, readOwned()
	other.Dataset.Seat = []byte("another")
	damaged := map[string]string{
		prefix + whole[10:]:          "damaged",
		ownedPrefix + unowned[10:]:   "damaged",
		whole + " " + unowned:        "different rooms",
		whole + " " + other.String(): "different seats",
	}
	for i := len(ownedPrefix); i < len(whole); i++ {
		for _, before := range []string{"", "Ticket: ", "https://app.example/#"} {
			damaged[before+whole[:i]] = "cut short"
		}
	}
	for i := 1; i < len(whole)-70; i++ { // the rest of this one is all letters, as a word is
		damaged[whole[i:]] = "its start"
	}
	for text, want := range damaged {
		if _, err := Parse(text); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

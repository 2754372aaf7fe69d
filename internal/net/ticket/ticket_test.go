package ticket

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/presencenode/presence-node/ephemeral"
)

const pageLink = "http://127.0.0.1:7420/?token=" + pageToken

const pageToken = "Q3JZ5M2XKD7WBN4TLV6RHCYAEF"

// vectors are those of docs/protocol.md. Tickets of every release depend on them, so
// the file never changes.
type vectors struct {
	URI, Secret, Ticket       string
	TicketAddrs, TicketRelays []string
}

func readVectors() (v vectors) {
	must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/vectors-v1.json")), &v))
	return v
}

func (v vectors) dataset() ephemeral.Dataset {
	return ephemeral.Dataset{URI: v.URI, Secret: must(hex.DecodeString(v.Secret))}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestATicketIsWrittenAsInTheVectors(t *testing.T) {
	v := readVectors()
	if got := (Ticket{Dataset: v.dataset(), Addrs: v.TicketAddrs, Relays: v.TicketRelays}).String(); got != v.Ticket {
		t.Errorf("got %s, want %s", got, v.Ticket)
	}
}

func TestATicketCarriesRelayTokens(t *testing.T) {
	var vector struct{ RelayToken, Ticket string }
	must(0, json.Unmarshal(must(os.ReadFile("../../../p2p/testdata/vectors-relay.json")), &vector))
	v := readVectors()
	want := Ticket{Dataset: v.dataset(), Addrs: v.TicketAddrs, Relays: v.TicketRelays, RelayTokens: []string{vector.RelayToken}}
	for _, text := range []string{vector.Ticket, v.Ticket + "\n" + vector.Ticket, vector.Ticket + "\n" + v.Ticket} {
		if diff := cmp.Diff(want, must(Parse(text))); diff != "" || want.String() != vector.Ticket {
			t.Errorf("it is written as %s, and read with the difference\n%s", want, diff)
		}
	}
	want.RelayTokens = []string{"\x1b[2J" + vector.RelayToken}
	if _, err := Parse(want.String()); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), "relay token") {
		t.Errorf("one that is no token gives %v", err)
	}
}

func TestATicketOpensHoweverItWasCopied(t *testing.T) {
	v := readVectors()
	want := Ticket{Dataset: v.dataset(), Addrs: v.TicketAddrs, Relays: v.TicketRelays}
	for _, text := range []string{
		v.Ticket,
		"  " + v.Ticket + "\r\n",
		strings.ToUpper(v.Ticket),
		v.Ticket[:72] + "\r\n  " + v.Ticket[72:144] + "\n" + v.Ticket[144:],
		v.Ticket[:5] + "\n" + v.Ticket[5:],
		"Ticket: " + v.Ticket,
		"ticket:" + v.Ticket,
		"Others can join with this ticket:\n" + v.Ticket + "\nThe page: " + pageLink,
		`"` + v.Ticket + `"`,
		"“" + v.Ticket + "”.",
		"<" + v.Ticket + ">",
		"```\n" + v.Ticket + "\n```",
		"https://app.example/join#" + v.Ticket,
		"https://app.example/join/" + v.Ticket + "?utm_source=mail",
		"https://safe.example/?url=https%3A%2F%2Fapp.example%2F%23" + v.Ticket + "&data=05",
		"[" + v.Ticket + "](myapp://join?ticket=" + v.Ticket + ")",
		pageLink + "#room=" + v.Ticket + "&path=%2Fboard",
		"On Monday, Ana wrote:\n> > " + v.Ticket[:72] + "\n> > " + v.Ticket[72:] + "\n> > see you there\n",
		v.Ticket[:75] + "=\r\n" + v.Ticket[75:],
		v.Ticket[:40] + "\u200b" + v.Ticket[40:80] + "\u00ad" + v.Ticket[80:],
		v.Ticket + " see you at ten",
		v.Ticket + "Thanks",
		"Not " + v.Ticket[:60] + "… but " + v.Ticket,
		`{"jsonrpc":"2.0","method":"ready","params":{"datasets":[{"dataset":"demo://lobby","ticket":"` + v.Ticket +
			`"}],"url":"` + pageLink + `","dataset":"demo://lobby","ticket":"` + v.Ticket + `"}}`,
	} {
		got, err := Parse(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestAURIIsATicketWithNoWayIn(t *testing.T) {
	got, err := Parse(" Demo://Lobby ")
	if diff := cmp.Diff(Ticket{Dataset: ephemeral.Dataset{URI: "demo://Lobby"}}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAURIThatOnlyResemblesATicketStaysAURI(t *testing.T) {
	for _, uri := range []string{
		"demo://presence1x",
		"demo:presence1xyz",
		"team://acme/presence1xlarge/notes",
		"team://acme/presence1xbigbigbigbigbigbigbig",
		"wiki://docs#presence1x-notes",
		"shop://shirts#presence2xl",
		"notes:the presence1x plan",
		"ticket:4711",
		"ipfs://bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi",
		"ipfs:bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi",
		"http://localhost:3000/?token=abc",
		"https://app.example/?token=" + pageToken,
	} {
		got, err := Parse(uri)
		if diff := cmp.Diff(Ticket{Dataset: ephemeral.Dataset{URI: uri}}, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", uri, err, diff)
		}
	}
}

func TestASecretIsToldFromANameOrAPath(t *testing.T) {
	whole := readVectors().Ticket
	for text, want := range map[string]bool{
		whole:                          true,
		readOwned().String():           true,
		"/board" + whole:               true,
		strings.ToUpper(whole):         true,
		whole[:40]:                     true,
		whole[4:]:                      true,
		whole[:20] + "\n" + whole[20:]: true,
		pageLink:                       true,
		"Ana":                          false,
		"/img/presence2x.png":          false,
		"/docs/q3jz5m2xkd7wbn4tlv6rhc": false,
		"http://127.0.0.1:5173/board":  false,
	} {
		if got := HoldsSecret(text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestTicketsToOneRoomAddUp(t *testing.T) {
	v := readVectors()
	want := Ticket{Dataset: v.dataset(), Addrs: v.TicketAddrs, Relays: v.TicketRelays}
	earlier := Ticket{Dataset: v.dataset(), Relays: v.TicketRelays}
	got, err := Parse(earlier.String() + "\n" + v.Ticket)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestADamagedTicketIsRefusedWithTheCause(t *testing.T) {
	whole := readVectors().Ticket
	damaged := map[string]string{
		"lobby":                           "local id",
		"Ticket: presence3x" + whole[10:]: "upgrade",
		whole + " or " + Ticket{Dataset: ephemeral.Dataset{URI: "demo://other"}}.String():              "different rooms",
		whole + " or " + Ticket{Dataset: ephemeral.Dataset{URI: readVectors().dataset().URI}}.String(): "different rooms",
		"https://app.example/join/" + whole[:40]:                                                       "cut short",
		"https://app.example/#presense" + whole[8:]:                                                    "its start",
		"Note: use " + whole[:90] + "… to join":                                                        "cut short",
		pageLink: "page",
		"The page: " + pageLink + "#path=%2Fboard": "page",
		pageLink + "#room=demo%3A%2F%2Flobby":      "page",
		"ws://[::1]:7420/rpc?token=" + pageToken:   "page",
		"presence3x" + whole[10:]:                  "upgrade",
	}
	for i := len("presence1x"); i < len(whole); i++ {
		for _, before := range []string{"", "Ticket: ", "ticket:", `Invite: "`, "https://app.example/#", pageLink + "#room="} {
			damaged[before+whole[:i]] = "cut short"
			damaged[before+whole[:i]+"0"+whole[i+1:]] = "damaged"
		}
	}
	for i := 1; i < len(whole)-40; i++ {
		damaged[whole[i:]] = "its start"
		damaged["Ticket: "+whole[i:]] = "its start"
	}
	for text, want := range damaged {
		if _, err := Parse(text); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		} else if strings.Contains(err.Error(), whole[10:40]) || strings.Contains(err.Error(), pageToken) {
			t.Errorf("the error repeats a secret: %v", err)
		}
	}
}

func FuzzTicket(f *testing.F) {
	for _, seed := range []string{readVectors().Ticket, readOwned().String(), "presence2xb", "demo://lobby", "presence1x", "presence1xaaaaaaa", "", "Ticket: ", "a://b#presence1xbi", pageLink} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := Parse(text)
		if err != nil || len(first.String()) > maxBytes {
			return
		}
		// What holds no ticket is the room that ParseURI makes of it, and no other.
		if uri, _ := ephemeral.ParseURI(text); uri != first.Dataset.URI && !knownPrefix.MatchString(lettersAndDigits(text)) {
			t.Errorf("got %v, want %q", first.Dataset, uri)
		}
		again, err := Parse(first.String())
		if diff := cmp.Diff(first.Dataset, again.Dataset, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

func FuzzTextAroundATicket(f *testing.F) {
	f.Add("Ticket: ", " see you", uint(72))
	f.Add("https://app.example/#", "aaaaaaa", uint(3))
	f.Add("presence1x", "presence1x", uint(0))
	v, owned := readVectors(), readOwned()
	tickets := map[string]ephemeral.Dataset{v.Ticket: v.dataset(), owned.String(): owned.Dataset}
	f.Fuzz(func(t *testing.T, before, after string, wrap uint) {
		for text, want := range tickets {
			at := wrap % uint(len(text))
			got, err := Parse(before + text[:at] + "\r\n> " + text[at:] + after)
			if err != nil && knownPrefix.MatchString(lettersAndDigits(before+after)) {
				continue // it may be a second ticket
			}
			if diff := cmp.Diff(want, got.Dataset); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		}
	})
}

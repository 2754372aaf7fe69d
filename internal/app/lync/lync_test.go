package lync

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/textconn"
	_ "github.com/presencenode/presence-node/internal/virtual" // for -race
	"github.com/presencenode/presence-node/p2p"
)

var noLog = slog.New(slog.DiscardHandler)

// A client is the far end of a socket.
type client struct {
	t       *testing.T
	in, out chan string
}

func (c *client) Read(ctx context.Context) ([]byte, error) {
	select {
	case text, ok := <-c.in:
		if !ok {
			return nil, io.EOF
		}
		if len(text) > textconn.MaxMessage {
			return nil, ephemeral.ErrTooLarge
		}
		return []byte(text), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *client) Write(ctx context.Context, text []byte) error {
	select {
	case c.out <- string(text):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func newPort(t *testing.T, network *ephemeral.Memory) *ephemeral.Mux {
	port, err := network.NewPort(nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { port.Close() })
	return port
}

func dial(t *testing.T, e *Endpoint, roots ...string) *client {
	c := &client{t, make(chan string), make(chan string)}
	go e.Serve(t.Context(), c)
	for _, root := range roots {
		c.send(`{"t":"sub","root":"` + root + `","since":0}`)
		c.want(`{"t":"live","root":"` + root + `","seq":0}`)
	}
	return c
}

func (c *client) send(frames ...string) {
	for _, text := range frames {
		c.in <- text
	}
	synctest.Wait()
}

func (c *client) received() (frames []string) {
	for {
		synctest.Wait()
		select {
		case text := <-c.out:
			frames = append(frames, text)
		default:
			return frames
		}
	}
}

func (c *client) want(frames ...string) {
	c.t.Helper()
	if got := c.received(); !slices.Equal(got, frames) {
		c.t.Errorf("received %q\nwant %q", got, frames)
	}
}

func beat(client string, clock int) string {
	return fmt.Sprintf(`{"t":"presence","root":"doc","client":%q,"data":{"clock":%d,"state":{"actor":"ana"}}}`, client, clock)
}

func inBubble(t *testing.T, f func(t *testing.T, node func() *Endpoint)) {
	synctest.Test(t, func(t *testing.T) {
		network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
		f(t, func() *Endpoint { return New(newPort(t, network), nil, noLog) })
	})
}

var exactFrames = []string{
	`{"t":"presence","root":"doc","client":"c1","data":{"clock":7,"state":{"actor":"ana","via":"editor","focus":"n1","typing":true}}}`,
	`{"t":"presence","root":"doc","client":"c1","data":{"clock":7,"state":{"actor":"ana","via":"editor","focus":"n1","typing":true}}}`,
	`{"t":"presence","root":"doc","client":"c1","data":{"clock":8,"state":{"actor":"","via":"","focus":null,"typing":false}}}`,
	`{"t":"presence","root":"doc","client":"c1","data":{"clock":9007199254740991,"state":null}}`,
	`{"t":"presence","root":"doc","client":"c1","data":{"clock":0,"state":{"actor":"ana"}}}`,
}

func TestFramesKeepTheirExactShape(t *testing.T) {
	inBubble(t, func(t *testing.T, node func() *Endpoint) {
		here := node()
		ana, sibling, bo, elsewhere := dial(t, here, "doc"), dial(t, here, "doc"), dial(t, node(), "doc"), dial(t, node(), "other", "doc ")
		ana.send(exactFrames...)
		bo.want(exactFrames...)
		sibling.want(exactFrames...)
		ana.want()
		elsewhere.want()

		ana.send(`{"x":1,"data":{"state":{"colour":"red","actor":"ana"},"y":2,"clock":1e1},"client":"c1","root":"doc","t":"presence"}`)
		bo.want(beat("c1", 10))
	})
}

var badFrames = map[string]reason{
	`{`:                                   malformedFrame,
	`null`:                                malformedFrame,
	`[]`:                                  malformedFrame,
	`{"T":"sub","root":"doc"}`:            malformedFrame,
	`{"t":1}`:                             malformedFrame,
	`{"t":"sub"}`:                         malformedSub,
	`{"t":"sub","root":7}`:                malformedSub,
	`{"t":"sub","root":"a\nb"}`:           malformedSub,
	`{"t":"sub","root":"doc","since":-1}`: malformedSub,
	`{"t":"sub","root":"a","since":"0"}`:  malformedSub,
	`{"t":"ev","root":"doc","line":"x"}`:  unknownFrameKind,
	`{"t":"live","root":"doc","seq":0}`:   unknownFrameKind,
	`{"t":"presence","root":"doc","client":"c"}`:                    malformedPresence,
	`{"t":"presence","root":"doc","data":{"clock":1,"state":null}}`: malformedPresence,
	`{"t":"presence","client":"c","data":{"clock":1,"state":null}}`: malformedPresence,
}

func TestBadFramesGetAnErrAndTheSocketGoesOn(t *testing.T) {
	inBubble(t, func(t *testing.T, node func() *Endpoint) {
		ana, bo := dial(t, node(), "doc"), dial(t, node(), "doc")
		refused := func(text string, why reason) {
			t.Helper()
			ana.send(text)
			if got, want := ana.received(), `{"t":"err","reason":"`+string(why)+`"}`; !slices.Equal(got, []string{want}) {
				t.Errorf("%.100s: got %q, want %s", text, got, want)
			}
		}
		for text, why := range badFrames {
			refused(text, why)
		}
		for _, data := range []string{
			`null`, `{"clock":1}`, `{"state":null}`,
			`{"clock":-1,"state":null}`, `{"clock":1.5,"state":null}`, `{"clock":"1","state":null}`, `{"clock":1e30,"state":null}`,
			`{"clock":1,"state":"ana"}`, `{"clock":1,"state":{}}`, `{"clock":1,"state":{"actor":null}}`,
			`{"clock":1,"state":{"actor":"a","via":null}}`, `{"clock":1,"state":{"actor":"a","focus":1}}`,
			`{"clock":1,"state":{"actor":"a","typing":"yes"}}`,
			`{"clock":1,"state":{"actor":"` + strings.Repeat("a", maxFrame) + `"}}`,
		} {
			refused(`{"t":"presence","root":"doc","client":"c","data":`+data+`}`, malformedPresence)
		}
		refused(strings.Repeat(" ", textconn.MaxMessage+1), malformedFrame)
		ana.send(beat("c1", 1))
		bo.want(beat("c1", 1))
	})
}

func TestClientIDIsBoundToItsFirstNodeUntilItFallsSilent(t *testing.T) {
	inBubble(t, func(t *testing.T, node func() *Endpoint) {
		ana, other, bo := dial(t, node()), dial(t, node()), dial(t, node(), "doc")
		ana.send(beat("c1", 1))
		time.Sleep(15 * time.Second)
		ana.send(beat("c1", 1))
		time.Sleep(29 * time.Second)
		other.send(beat("c1", 99))
		bo.want(beat("c1", 1), beat("c1", 1))

		time.Sleep(time.Second)
		other.send(beat("c1", 2))
		ana.send(beat("c1", 3))
		bo.want(beat("c1", 2))
		ana.want() // it publishes without having subscribed
	})
}

func TestClientSpeaksThroughAnotherNodeOnceItsOwnHasSaidBye(t *testing.T) {
	inBubble(t, func(t *testing.T, node func() *Endpoint) {
		old, watcher := node(), node()
		ana, sibling, cy, bo := dial(t, old), dial(t, old, "doc"), dial(t, node()), dial(t, watcher, "doc")
		ana.send(beat("c1", 1))
		cy.send(beat("c2", 1))
		bo.want(beat("c1", 1), beat("c2", 1))

		close(ana.in) // the node is still in the root
		restarted := dial(t, node(), "doc")
		restarted.send(beat("c1", 2))
		bo.want()

		close(sibling.in)
		synctest.Wait()
		restarted.send(beat("c1", 3), beat("c2", 99)) // a bye frees only its sender's clients
		dial(t, node()).send(beat("c1", 99))          // and the new node has the binding
		bo.want(beat("c1", 3))
		if drops := watcher.Drops(); drops["lync-malformed"] != 0 {
			t.Errorf("dropped %v", drops)
		}
	})
}

func TestNodeThatIsBackAfterItsByeBindsAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, node func() *Endpoint) {
		here, other, bo := node(), dial(t, node()), dial(t, node(), "doc")
		ana := dial(t, here)
		ana.send(beat("c1", 1))
		close(ana.in)
		synctest.Wait()
		reloaded := dial(t, here)
		reloaded.send(beat("c1", 0), bye)
		reloaded.want(`{"t":"err","reason":"unknown-frame-kind"}`)
		other.send(beat("c1", 99))
		bo.want(beat("c1", 1), beat("c1", 0))
	})
}

func TestNodeThatOnlyListenedSaysNoBye(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := ephemeral.NewMemory(ephemeral.MemoryConfig{})
		member, err := newPort(t, network).Open(t.Context(), ephemeral.Dataset{URI: "lync:doc"})
		if err != nil {
			t.Fatal(err)
		}
		channel, err := member.Channel(tag, ephemeral.ChannelOptions{})
		if err != nil {
			t.Fatal(err)
		}
		messages := channel.Subscribe()
		listener, speaker := dial(t, New(newPort(t, network), nil, noLog), "doc"), dial(t, New(newPort(t, network), nil, noLog))
		speaker.send(beat("c1", 1))
		close(listener.in)
		close(speaker.in)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var heard []string
		for m := range messages.Messages(ctx) {
			heard = append(heard, string(m.Payload))
		}
		if want := []string{beat("c1", 1), bye}; !slices.Equal(heard, want) {
			t.Errorf("a member heard %q, want %q", heard, want)
		}
	})
}

// scripted is a transport that the test delivers to by hand.
type scripted struct{ ephemeral.Transport }

func (scripted) Flush(context.Context) error { return nil }
func (scripted) Close() error                { return nil }

func TestWhatTheMeshDelivers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inbox *ephemeral.Inbox
		port, err := ephemeral.NewMux(ephemeral.Backend{
			Limits: ephemeral.Limits{Clients: 2},
			Attach: func(_ context.Context, _ ephemeral.Dataset, in *ephemeral.Inbox) (ephemeral.Transport, error) {
				inbox = in
				return scripted{}, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		bo := dial(t, New(port, nil, noLog), "doc")
		deliver := func(epoch, seq uint64, text string) {
			inbox.Deliver(ephemeral.Delivery{
				From: ephemeral.Sender{Agent: "a", Client: "n"}, Epoch: epoch, Seq: seq,
				Batch: ephemeral.Batch{Tag: tag, Items: []ephemeral.Item{{Payload: []byte(text)}}},
			})
		}
		leave := `{"t":"presence","root":"doc","client":"c1","data":{"clock":8,"state":null}}`
		deliver(1, 5, leave)
		deliver(1, 4, beat("c1", 7)) // overtaken, and would bring the leaver back
		deliver(1, 3, beat("c2", 1)) // another client's order is its own
		deliver(2, 1, beat("c1", 0)) // the node restarted
		deliver(2, 2, `{"t":"sub","root":"doc"}`)
		deliver(2, 3, `{"t":"presence","root":"doc","client":"c1","data":7}`)
		deliver(2, 4, beat("c3", 1)) // the table is full
		bo.want(leave, beat("c2", 1), beat("c1", 0))

		time.Sleep(bindingLife)
		deliver(2, 5, beat("c3", 1))
		bo.want(beat("c3", 1))

		deliver(2, 8, bye)
		deliver(2, 6, bye)            // an earlier one does not undo it
		deliver(2, 7, beat("c3", 2))  // overtaken by the bye, it is passed on but binds nothing
		deliver(2, 9, beat("c4", 1))  // takes the place of c1, which expired
		deliver(2, 10, beat("c5", 1)) // and of c3
		deliver(2, 11, beat("c6", 1))
		bo.want(beat("c3", 2), beat("c4", 1), beat("c5", 1))
	})
}

func TestSocketThatIsNotReadLosesItsOldestFramesOnly(t *testing.T) {
	inBubble(t, func(t *testing.T, node func() *Endpoint) {
		e := node()
		ana, stalled := dial(t, e), dial(t, e, "doc")
		var frames []string
		for clock := range queueLength + 100 {
			frames = append(frames, beat("c1", clock))
		}
		ana.send(frames[0])
		ana.send(frames[1:]...)
		stalled.want(append(frames[:1], frames[100:]...)...)
		if got := e.Drops()["lync-slow-reader"]; got != 99 {
			t.Errorf("counted %d drops, want 99", got)
		}
	})
}

func TestSecretMakesRootsPrivateAndTheLastSocketLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, secret := ephemeral.NewMemory(ephemeral.MemoryConfig{}), []byte("sixteen or more bytes")
		ana, outsider := dial(t, New(newPort(t, network), secret, noLog), "doc"), dial(t, New(newPort(t, network), nil, noLog), "doc")
		member, err := newPort(t, network).Open(t.Context(), ephemeral.Dataset{URI: "lync:doc", Secret: secret})
		if err != nil {
			t.Fatal(err)
		}
		ana.send(beat("c1", 1))
		outsider.want()
		before := member.Status().State
		close(ana.in)
		synctest.Wait()
		if after := member.Status().State; before != ephemeral.Connected || after != ephemeral.Alone {
			t.Errorf("a member of the dataset was %s and then %s, want connected and then alone", before, after)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range exactFrames {
		f.Add([]byte(text))
	}
	for text := range badFrames {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		first, why := parse(text)
		if why != "" || first.client == "" {
			return
		}
		// The receiving node parses what the sending one made of it.
		second, why := parse(first.text)
		if why != "" || string(second.text) != string(first.text) || second.root != first.root || second.client != first.client {
			t.Errorf("%s became %s (%s)", first.text, second.text, why)
		}
	})
}

func TestATicketNeverNamesARoot(t *testing.T) {
	inBubble(t, func(t *testing.T, node func() *Endpoint) {
		ticket := p2p.Ticket{Dataset: ephemeral.Dataset{URI: "lync:doc", Secret: p2p.NewSecret()}}.String()
		ana := dial(t, node(), "presence1xyz")
		for _, root := range []string{ticket, "Ticket: " + ticket, ticket[:40]} {
			ana.send(`{"t":"sub","root":"`+root+`"}`, strings.Replace(beat("c1", 1), "doc", root, 1))
			ana.want(`{"t":"err","reason":"malformed-sub"}`, `{"t":"err","reason":"malformed-presence"}`)
		}
	})
}

func TestARootThatLooksLikeAnotherIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		port := newPort(t, ephemeral.NewMemory(ephemeral.MemoryConfig{}))
		dial(t, New(port, nil, slog.New(slog.NewTextHandler(&log, nil))), "d\u200boc")
		if !strings.Contains(log.String(), "U+200B") {
			t.Errorf("the log has %q", log.String())
		}
	})
}

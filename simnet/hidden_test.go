package simnet_test

import (
	"testing"
	"time"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/presence"
	"github.com/presencenode/presence-node/simnet"
)

func TestAHiddenChannelAnswersForTheAgentOnlyWhileThatDisclosesNothing(t *testing.T) {
	onBothEngines(t, simnet.Config{}, func(w *world) {
		ana, bo := w.open(w.add()), w.talker(w.add())
		agent, client := ephemeral.Recipient{Agent: ana.Self().Agent}, ephemeral.Recipient{Client: ana.Self().Client}
		wantReached := func(when string, to ephemeral.Recipient, want bool) {
			w.Helper()
			if _, err := bo.channel.Send(w.Context(), to, nil); (err == nil) != want {
				w.Errorf("%s, sending to %+v gives %v", when, to, err)
			}
			time.Sleep(time.Second)
		}
		must(ana.Channel("chat", ephemeral.ChannelOptions{Hidden: true}))
		wantReached("while she shows", agent, true)

		reveal := ana.Conceal()
		wantReached("while she is invisible", agent, false)
		wantReached("while she is invisible", client, true)

		plain := must(ana.Channel("chat", ephemeral.ChannelOptions{}))
		wantReached("with a second channel that is not hidden", agent, true)
		plain.Close()
		wantReached("once that has closed", agent, false)

		reveal()
		wantReached("once she shows again", agent, true)
	})
}

func TestAHiddenChannelStaysSilentWhileAnInvisibleClientCloses(t *testing.T) {
	run(t, "fast", simnet.Config{}, func(w *world) {
		ana, bo := w.open(w.add()), w.talker(w.add())
		must(ana.Channel("chat", ephemeral.ChannelOptions{Hidden: true}))
		must(ana.BeforeClose(func() { // which runs after presence has ended
			if _, err := bo.channel.Send(w.Context(), ephemeral.Recipient{Agent: ana.Self().Agent}, nil); err == nil {
				w.Error("she answered")
			}
		}))
		must(presence.Join(ana, presence.Config{Availability: presence.Invisible}))
		time.Sleep(time.Second)
		w.check(ana.Close())
	})
}

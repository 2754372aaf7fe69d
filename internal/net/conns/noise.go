package conns

import (
	"time"

	"github.com/presencenode/presence-node/internal/tasks"
)

const (
	// A connection may make noiseRate units of noise a second. The burst covers
	// what was on its way when a busy dataset was left.
	noiseRate  = 1000
	noiseBurst = 16 << 10
	// noiseBytes is how many bytes make one more unit.
	noiseBytes = 1 << 10
)

// ChargeNoise bills c for what it has sent that no dataset pays for: new streams,
// subscriptions, gossipsub's control messages, and messages that nobody takes. The
// work is done first, and the connection is then read no further until it is paid
// off. So the pace is the same whether or not a topic is one of ours.
func (c *Conn) ChargeNoise(items, bytes int) {
	if units := items + bytes/noiseBytes; units > 0 {
		c.noise.ReserveN(time.Now(), min(units, noiseBurst))
	}
}

// AwaitQuiet waits until c has paid off its noise. It reports false if the node
// stops using c meanwhile.
func (c *Conn) AwaitQuiet() bool {
	for {
		owed := -c.noise.Tokens()
		if owed < 1 {
			return true
		}
		if !tasks.Sleep(c.life, time.Duration(owed*float64(time.Second)/noiseRate), nil) {
			return false
		}
	}
}

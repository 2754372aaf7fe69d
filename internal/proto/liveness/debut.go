package liveness

import "time"

// longestDebut bounds the wait for partners. It is time for the round trips that
// further links and their first pulses take, on all but a slow path.
const longestDebut = 500 * time.Millisecond

// A debut holds back a client's first beat until it has partners to name. The whole
// room then hears one broadcast, where it would hear a plain beat and a heartbeat
// later the promise. Any other reason to beat ends the wait.
//
// Meanwhile its summaries list a draft of that beat, so that no neighbor takes its
// roster for complete without this client. One that asks for the draft is sent the
// beat that replaces it.
type debut struct {
	env       *env
	own       *own
	neighbors *neighbors
	beats     *beats
	partners  *partners

	largeRoom bool // whether a summary has shown one
}

// start reports false if the client has beaten before, or will name no partners.
func (d *debut) start() bool {
	if !d.partners.enabled() || d.own.announced() {
		return false
	}
	d.largeRoom = d.env.leaf // which waits in any room
	d.beats.draft(d.env.now + d.env.timings.debutTime())
	return true
}

func (d *debut) underWay() bool { return d.own.drafted }

// toldWholeRoster ends the wait in a small room, where a broadcast costs little and
// the neighbors may all be waiting for each other.
func (d *debut) toldWholeRoster(items int) {
	if !d.underWay() || d.largeRoom {
		return
	}
	if d.largeRoom = items >= allPartnersRoom; !d.largeRoom {
		d.beats.sendBy(d.env.now)
	}
}

func (d *debut) advance() {
	if d.underWay() && d.neighbors.count(d.partners.answering) >= wantPartners {
		d.beats.sendBy(d.env.now)
	}
}

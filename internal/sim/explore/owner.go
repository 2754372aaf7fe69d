package explore

import (
	"slices"
	"time"
)

// An owner makes up what seats add to a history that is otherwise complete.
type owner struct {
	*author
	// devices are the clients on the owner's seat, and others the rest of those that gathered.
	devices, others []Client
	troubles        []Step
	// stranger is the next client that has not been in the room.
	stranger Client
}

// addOwner gives a history seats of every kind, and ends some of them.
func (a *author) addOwner() {
	o := &owner{author: a, devices: []Client{0}, stranger: Client(a.size)}
	a.running, a.now = nil, 0
	for c := Client(1); int(c) < a.size; c++ {
		o.others = append(o.others, c)
	}
	if len(o.others) == 0 {
		o.others = []Client{o.newcomer()}
	}
	a.running = o.others
	story := a.steps
	for i := range story {
		switch s := &story[i]; {
		case s.Verb.starts() && i >= a.size && a.oneIn(2):
			s.Verb, s.Other = Returns, Nobody
		case s.Verb == JoinsFlooding: // the first release cannot enter
			s.Verb = Joins
		}
		if story[i].Verb.disturbs() && story[i].At < eventful {
			o.troubles = append(o.troubles, story[i])
		}
	}
	a.steps = nil
	o.dealSeats()
	a.steps = append(a.steps, story...)
	for range 1 + a.dice.IntN(4) {
		a.now = o.moment()
		pick(a, o.remove, o.remove, o.removeWhileApart, o.removeWhileAway, o.removeWhileLinking, o.inviteWhileAway, o.comeBack)()
	}
}

func (o *owner) newcomer() Client {
	o.stranger++
	return o.stranger - 1
}

// moment picks any time, or one close to a trouble.
func (o *owner) moment() time.Duration {
	if o.oneIn(3) {
		return o.upTo(eventful)
	}
	near := pick(o.author, 200*time.Millisecond, 5*time.Second, 40*time.Second)
	return max(pick(o.author, o.troubles...).At+o.upTo(near)-near/4, 0)
}

// dealSeats comes before anyone starts.
func (o *owner) dealSeats() {
	if o.oneIn(2) {
		for _, c := range o.some(1 + o.dice.IntN(3)) {
			o.invite(0, c)
		}
	}
	if o.oneIn(3) {
		o.add(0, Shares, o.one()).Other = o.one()
	}
	if o.oneIn(3) {
		o.devices = append(o.devices, o.one())
		o.add(0, Shares, o.devices[1]).Other = 0
	}
	if o.oneIn(2) {
		for _, c := range o.some(1 + o.dice.IntN(o.size)) {
			o.add(0, Skews, c).Span = o.upTo(2*maxSkew) - maxSkew
		}
	}
}

// invite gives a client a seat of any role, which may expire during the history or long after.
func (o *owner) invite(at time.Duration, c Client) {
	role, span := pick(o.author, member, member, viewer, rogue), pick(o.author, 0, 0, time.Hour)
	if expiry := o.moment(); o.oneIn(2) && expiry > at && expiry < eventful {
		span = expiry - at
		o.speak(expiry, c)
	}
	step := o.add(at, GetsSeat, c)
	step.Key, step.Span = role, span
	if role != member {
		o.speak(at+o.upTo(eventful), c)
	}
}

// speak has a client use its seat at about a time, in one of the ways that seats govern.
func (o *owner) speak(at time.Duration, c Client) {
	at = max(at+o.upTo(2*strokeTime)-strokeTime, 0)
	switch verb := pick(o.author, Points, Says, Moves, Claims); verb {
	case Points:
		o.add(at, verb, c).Key = "x"
	case Claims:
		o.add(o.upTo(at+1), verb, c).Key = "job"
		o.add(at, verb, o.one()).Key = "job"
	default:
		o.add(at, verb, c)
	}
}

// remove ends one seat or a few, and may have their holders try again.
func (o *owner) remove() {
	for _, c := range o.few() {
		at := o.now + pick(o.author, 0, o.upTo(100*time.Millisecond))
		o.add(at, Removes, pick(o.author, o.devices...)).Other = c
		o.speak(at, c)
		o.tryAgain(max(at, o.later()), c)
	}
}

func (o *owner) tryAgain(at time.Duration, c Client) {
	switch o.dice.IntN(6) {
	case 0:
		o.add(at, Returns, c)
	case 1:
		o.add(at, Forgets, c)
		o.enter(at, c)
	case 2:
		thief := o.newcomer()
		o.add(at, Shares, thief).Other = c
		o.enter(at, thief)
	case 3:
		o.invite(at, c)
		o.enter(at, c)
	}
}

// enter starts a client by the ticket of anyone who gathered.
func (o *owner) enter(at time.Duration, c Client) {
	step := o.add(at, pick(o.author, Joins, Joins, Joins, JoinsConfigured, Observes), c)
	if inviter := Client(o.dice.IntN(o.size)); inviter != c {
		step.Other = inviter
	}
	o.speak(at+o.upTo(5*time.Second), c)
}

// removeWhileApart has the owner cut off, alone or with a few.
func (o *owner) removeWhileApart() {
	o.add(o.now, Parts, append(pick(o.author, nil, o.few()), pick(o.author, o.devices...))...)
	o.now += o.upTo(40 * time.Second)
	o.remove()
	o.add(o.later(), Heals)
}

// removeWhileAway has some miss a removal, or the owner make it while it is not running.
func (o *owner) removeWhileAway() {
	away := pick(o.author, o.few(), o.few(), slices.Clone(o.devices))
	leave := pick(o.author, Quits, Crashes, Sleeps)
	o.add(o.now, leave, away...)
	o.now += o.upTo(20 * time.Second)
	o.remove()
	if leave == Sleeps {
		o.add(o.later(), Wakes, away...)
	} else {
		o.add(o.later(), Returns, away...)
	}
}

// removeWhileLinking has a removal come while the owner's hellos are on their way.
func (o *owner) removeWhileLinking() {
	device := pick(o.author, o.devices...)
	o.add(o.now, Returns, device)
	o.add(o.now+o.upTo(300*time.Millisecond), Removes, device).Other = o.one()
}

// inviteWhileAway has someone arrive by the ticket of an owner that has gone.
func (o *owner) inviteWhileAway() {
	guest := o.newcomer()
	o.add(o.now, pick(o.author, Quits, Crashes), 0)
	o.invite(o.now, guest)
	o.add(o.now+o.upTo(40*time.Second), Joins, guest).Other = 0
	if o.oneIn(2) {
		o.add(o.later(), Returns, 0)
	}
}

// comeBack stops some clients or all, and starts each again with only what it remembers.
func (o *owner) comeBack() {
	who := pick(o.author, o.few(), append([]Client{0}, o.others...))
	o.add(o.now, pick(o.author, Quits, Crashes), who...)
	for _, c := range who {
		o.add(o.later(), Returns, c)
	}
}

package links

import (
	"testing"
	"time"
)

func TestRememberedMemberIsTriedAtOnceEvenWithLinksEnough(t *testing.T) {
	d := newDriver(t)
	d.acceptCrowd(MinLinks)
	d.learn(Hearsay, peer("bo"))
	d.learn(Remembered, peer("cy"))
	want(t, "dials to bo and cy", []int{len(d.dialTimes("bo")), len(d.dialTimes("cy"))}, []int{0, 1})
}

func TestClientWithNoLinkNeverGivesUpARememberedMember(t *testing.T) {
	for _, err := range []error{ErrNoAnswer, ErrDeclined} {
		d := newDriver(t)
		d.dialErr = err
		d.learn(Hearsay, peer("bo"))
		d.learn(Remembered, peer("cy"))
		d.after(time.Hour).after(time.Hour)
		want(t, "dials to one of hearsay", d.dialTimes("bo"), nil)
		want(t, "the pace", d.pace("cy"), []time.Duration{slowRedial})
		want(t, "the status", d.Status(), alone)
	}
}

func TestClientWithALinkGivesUpARememberedMember(t *testing.T) {
	for _, err := range []error{ErrNoAnswer, ErrDeclined} {
		d := newDriver(t)
		d.dialErr = err
		d.learn(Remembered, peer("cy"))
		d.accept("bo")
		want(t, "dials in the second hour", d.after(time.Hour).after(time.Hour).dialTimes("cy"), nil)
	}
}

func TestCompanionsAreTheNeighborsThatAreShown(t *testing.T) {
	d := newDriver(t)
	d.accept("bo")
	d.accept("cy")
	d.learn(Hearsay, peer("di"))
	d.Show("cy", true)
	d.Show("di", true)
	want(t, "companions", d.Companions(), []Companion{{Peer: peer("cy")}})
}

package localapi

import (
	"context"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/proto/session"
	"github.com/presencenode/presence-node/presence"
)

// An activity is one window's. It is timed here rather than by the room, so that
// another window's of the same type and id shows again when it ends.
type activity struct {
	presence.Activity
	owner *dataset
}

type activityParams struct {
	Activity *presence.Activity
	TTLMs    float64 `json:"ttlMs"`
}

// activitySet is the result of presence.setActivity.
type activitySet struct {
	TTLMs float64 `json:"ttlMs,omitempty"`
}

func (d *dataset) setActivity(p activityParams) (any, error) {
	if p.Activity == nil {
		return nil, missing("activity")
	}
	asked, err := milliseconds("ttlMs", p.TTLMs)
	if err != nil {
		return nil, err
	}
	s, sp := d.server, d.space
	a := &activity{Activity: *p.Activity, owner: d}
	state := sp.state(s.settings, sp.leader())
	state.Activities = append(slices.DeleteFunc(state.Activities, a.sameKey), a.Activity)
	if err := sp.room.Check(state); err != nil {
		return nil, err
	}
	ttl := session.TimeToLive(a.Type, asked)
	sp.dropActivities(func(old *activity) bool { return old.owner == d && a.sameKey(old.Activity) })
	sp.activities = append(sp.activities, a)
	sp.expiry.Set(s.now(), a, ttl)
	sp.awaitExpiry()
	sp.publish()
	return activitySet{float64(ttl) / float64(time.Millisecond)}, nil
}

func (a *activity) sameKey(b presence.Activity) bool { return a.Type == b.Type && a.ID == b.ID }

type clearParams struct {
	Type string
	ID   string `json:"id"`
}

func (d *dataset) clearActivity(p clearParams) (any, error) {
	if p.Type == "" {
		return nil, missing("type")
	}
	d.space.dropActivities(func(a *activity) bool { return a.owner == d && a.Type == p.Type && (p.ID == "" || a.ID == p.ID) })
	d.space.publish()
	return nil, nil
}

func (sp *space) dropActivities(match func(*activity) bool) {
	sp.activities = slices.DeleteFunc(sp.activities, match)
	sp.expiry.Forget(match)
	sp.awaitExpiry()
}

func (sp *space) awaitExpiry() { sp.expiryAlarm.set(sp.server, sp.expiry.WakeAt(), sp.expire) }

func (sp *space) expire() {
	ended := sp.expiry.Advance(sp.server.now())
	sp.dropActivities(func(a *activity) bool { return slices.Contains(ended, a) })
	sp.publish()
}

// ClaimChanged is the parameters of presence.claimChanged.
type ClaimChanged struct {
	Dataset string `json:"dataset"`
	Key     string `json:"key"`
	Held    bool   `json:"held"`
}

// A claim is one window's on one key. The room queues those of several windows.
type claim struct {
	*presence.Claim
	count int
	stop  context.CancelFunc
}

type claimParams struct{ Key string }

func (d *dataset) claim(p claimParams) (any, error) {
	if p.Key == "" {
		return nil, missing("key")
	}
	if c := d.claims[p.Key]; c != nil {
		c.count++
		return nil, nil
	}
	c, err := d.space.room.Claim(p.Key)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(d.ctx)
	d.claims[p.Key] = &claim{c, 1, cancel}
	d.window.feeds.Go(func() {
		for held := range c.Watch(ctx) {
			d.window.notify(ctx, "presence.claimChanged", ClaimChanged{d.space.uri, p.Key, held})
		}
	})
	return nil, nil
}

func (d *dataset) releaseClaim(p claimParams) (any, error) {
	if p.Key == "" {
		return nil, missing("key")
	}
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	if c := d.claims[p.Key]; c != nil {
		if c.count--; c.count == 0 {
			delete(d.claims, p.Key)
			c.stop()
			c.Release()
		}
	}
	return nil, nil
}

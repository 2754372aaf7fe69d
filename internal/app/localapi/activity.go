package localapi

import (
	"context"
	"slices"
	"time"

	"github.com/presencenode/presence-node/presence"
)

const typingTTL = 5 * time.Second

// An activity is one window's. It is timed here rather than by the room, so that
// another window's of the same type and id shows again when it ends.
type activity struct {
	presence.Activity
	owner  *dataset
	expiry *time.Timer // nil if it lasts
}

type activityParams struct {
	Activity *presence.Activity
	TTLMs    float64 `json:"ttlMs"`
}

func (d *dataset) setActivity(p activityParams) error {
	if p.Activity == nil {
		return missing("activity")
	}
	ttl, err := milliseconds("ttlMs", p.TTLMs)
	if err != nil {
		return err
	}
	s, sp := d.server, d.space
	a := &activity{Activity: *p.Activity, owner: d}
	state := sp.state(s.settings, sp.leader())
	state.Activities = append(slices.DeleteFunc(state.Activities, a.sameKey), a.Activity)
	if err := sp.room.Check(state); err != nil {
		return err
	}
	if ttl == 0 && a.Type == presence.ActivityTyping {
		ttl = typingTTL
	}
	if ttl > 0 {
		a.expiry = time.AfterFunc(ttl, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			sp.dropActivities(func(other *activity) bool { return other == a })
			sp.publish()
		})
	}
	sp.dropActivities(func(old *activity) bool { return old.owner == d && a.sameKey(old.Activity) })
	sp.activities = append(sp.activities, a)
	sp.publish()
	return nil
}

func (a *activity) sameKey(b presence.Activity) bool { return a.Type == b.Type && a.ID == b.ID }

type clearParams struct {
	Type string
	ID   string `json:"id"`
}

func (d *dataset) clearActivity(p clearParams) error {
	if p.Type == "" {
		return missing("type")
	}
	d.space.dropActivities(func(a *activity) bool { return a.owner == d && a.Type == p.Type && (p.ID == "" || a.ID == p.ID) })
	d.space.publish()
	return nil
}

func (sp *space) dropActivities(match func(*activity) bool) {
	sp.activities = slices.DeleteFunc(sp.activities, func(a *activity) bool {
		if match(a) && a.expiry != nil {
			a.expiry.Stop()
		}
		return match(a)
	})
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

func (d *dataset) claim(p claimParams) error {
	if p.Key == "" {
		return missing("key")
	}
	if c := d.claims[p.Key]; c != nil {
		c.count++
		return nil
	}
	c, err := d.space.room.Claim(p.Key)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(d.ctx)
	d.claims[p.Key] = &claim{c, 1, cancel}
	d.window.feeds.Go(func() {
		for held := range c.Watch(ctx) {
			d.window.notify(ctx, "presence.claimChanged", ClaimChanged{d.space.uri, p.Key, held})
		}
	})
	return nil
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

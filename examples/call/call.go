package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/pion/ice/v4"
	"github.com/pion/webrtc/v4"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/identity"
	"github.com/presencenode/presence-node/presence"
)

// needs is what signalling asks of a backend. A session description holds the
// sender's addresses and the fingerprint that the call's encryption rests on.
var needs = ephemeral.Requirements{Unicast: ephemeral.UnicastNative, AuthenticatedSender: true, Confidential: true}

// A signal is an offer, an answer or a candidate.
type signal struct {
	Call        string                     `json:"call"`
	Description *webrtc.SessionDescription `json:"description,omitempty"`
	Candidate   *webrtc.ICECandidateInit   `json:"candidate,omitempty"`
}

// A call is one end of a WebRTC data channel between two clients.
type call struct {
	io.ReadWriter // one message at a time

	id      string
	room    *presence.Room
	signals *ephemeral.Channel
	peer    identity.ClientID
	conn    *webrtc.PeerConnection
}

// joinCall shows the client in a call, and connects it to the other member.
func joinCall(ctx context.Context, scope *ephemeral.Scope, room *presence.Room, id string) (_ *call, err error) {
	if err := ephemeral.Plan(needs, scope.Capabilities()).Err(); err != nil {
		return nil, fmt.Errorf("calls: %w", err)
	}
	c := &call{id: id, room: room}
	if c.signals, err = scope.Channel("call", ephemeral.ChannelOptions{}); err != nil {
		return nil, err
	}
	if c.conn, err = newLoopbackConnection(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.hangUp()
		}
	}()

	// Subscribe before showing in the call, so that an offer from a peer who
	// sees us first waits in the queue.
	inbox := c.signals.Subscribe()
	defer inbox.Close()
	if err := room.SetActivity(presence.Activity{Type: presence.ActivityCall, ID: id}, 0); err != nil {
		return nil, err
	}
	if c.peer, err = c.findPeer(ctx); err != nil {
		return nil, err
	}
	// The lower id offers, so two who start at once never both do.
	if err := c.negotiate(ctx, inbox, scope.Self().Client < c.peer); err != nil {
		return nil, err
	}
	return c, nil
}

// hangUp closes the connection and takes the client out of the call's roster.
func (c *call) hangUp() {
	_ = c.conn.Close()
	_ = c.room.ClearActivity(presence.ActivityCall, c.id) // a closed room has cleared it
}

// newLoopbackConnection uses no STUN server and no mDNS. Between machines, drop
// the filters and give the configuration ICE servers of your own.
func newLoopbackConnection() (*webrtc.PeerConnection, error) {
	var settings webrtc.SettingEngine
	settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeUDP4})
	settings.SetIncludeLoopbackCandidate(true)
	settings.SetIPFilter(net.IP.IsLoopback)
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.DetachDataChannels()
	return webrtc.NewAPI(webrtc.WithSettingEngine(settings)).NewPeerConnection(webrtc.Configuration{})
}

// findPeer waits for another client to be in the call.
func (c *call) findPeer(ctx context.Context) (identity.ClientID, error) {
	for range c.room.Watch(ctx) {
		for _, member := range c.room.Roster().Activities(presence.ActivityCall) {
			if member.Activity.ID == c.id && !member.Peer.Self {
				return member.Peer.Client, nil
			}
		}
	}
	return "", fmt.Errorf("nobody else joined call %q: %w", c.id, cmp.Or(ctx.Err(), ephemeral.ErrClosed))
}

// negotiate trades signals with the peer until the data channel is open.
func (c *call) negotiate(ctx context.Context, inbox *ephemeral.Subscription, offering bool) error {
	opened := errors.New("opened")
	waiting, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	adopt := func(channel *webrtc.DataChannel) {
		channel.OnOpen(func() {
			var err error
			c.ReadWriter, err = channel.Detach()
			finish(cmp.Or(err, opened))
		})
	}
	c.conn.OnConnectionStateChange(func(state webrtc.PeerConnectionState) {
		if state == webrtc.PeerConnectionStateFailed {
			finish(errors.New("no pair of candidates could connect"))
		}
	})
	c.conn.OnICECandidate(func(candidate *webrtc.ICECandidate) {
		if candidate != nil {
			if err := c.send(ctx, signal{Candidate: new(candidate.ToJSON())}); err != nil {
				finish(err)
			}
		}
	})

	if offering {
		channel, err := c.conn.CreateDataChannel("chat", nil)
		if err != nil {
			return err
		}
		adopt(channel)
		offer, err := c.conn.CreateOffer(nil)
		if err != nil {
			return err
		}
		if err := c.describe(ctx, offer); err != nil {
			return err
		}
	} else {
		c.conn.OnDataChannel(adopt)
	}

	for m := range inbox.Messages(waiting) {
		var s signal
		if m.From.Client != c.peer || json.Unmarshal(m.Payload, &s) != nil || s.Call != c.id {
			continue
		}
		if err := c.receive(ctx, s); err != nil {
			return err
		}
	}
	if err := context.Cause(waiting); !errors.Is(err, opened) {
		return fmt.Errorf("connecting call %q: %w", c.id, cmp.Or(err, ephemeral.ErrClosed))
	}
	return nil
}

func (c *call) receive(ctx context.Context, s signal) error {
	switch {
	case s.Candidate != nil:
		return c.conn.AddICECandidate(*s.Candidate)
	case s.Description == nil:
		return nil
	}
	if err := c.conn.SetRemoteDescription(*s.Description); err != nil || s.Description.Type != webrtc.SDPTypeOffer {
		return err
	}
	answer, err := c.conn.CreateAnswer(nil)
	if err != nil {
		return err
	}
	return c.describe(ctx, answer)
}

// describe sends an offer or answer, and only then sets it, which starts the
// gathering. Unicast keeps order, so no candidate overtakes its description.
func (c *call) describe(ctx context.Context, description webrtc.SessionDescription) error {
	if err := c.send(ctx, signal{Description: &description}); err != nil {
		return err
	}
	return c.conn.SetLocalDescription(description)
}

// send returns once the peer has acknowledged s.
func (c *call) send(ctx context.Context, s signal) error {
	s.Call = c.id
	payload, err := json.Marshal(s)
	if err != nil {
		return err
	}
	_, err = c.signals.Send(ctx, ephemeral.Recipient{Client: c.peer}, payload)
	return err
}

//go:build linux

package network

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func tokenFile(t *testing.T) string { return filepath.Join(t.TempDir(), "relay.token") }

// certify returns the files of a new certificate for relay.example.org, and of its key.
func certify(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	_, key, keyErr := ed25519.GenerateKey(nil)
	self := &x509.Certificate{DNSNames: []string{"relay.example.org"}, NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(keyErr, certErr, err,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return certFile, keyFile
}

// invitations has an owner with no network make a room as the relay says to, and invite people.
func (r *relay) invitations(names ...string) (tickets []string) {
	r.t.Helper()
	owner := newHost(r.t)
	owner.env = []string{"PRESENCE_NODE_HOME=" + r.t.TempDir()}
	create := strings.Fields(r.create)
	run(r.t, owner.presenceNode(create[1:]...))
	for _, name := range names {
		ticket, err := owner.presenceNode("room", "invite", create[3], "--as", "Ana", "--name", name).Output()
		if err != nil {
			r.t.Fatal(err)
		}
		tickets = append(tickets, string(ticket))
	}
	return tickets
}

func TestInvitationsAloneLeadThroughAClosedRelay(t *testing.T) {
	t.Parallel()
	for transport, network := range map[string]func(*host) *host{"/quic-v1": func(h *host) *host { return h }, "/tcp/443/": (*host).withOnlyHTTPS} {
		t.Run(strings.Trim(transport, "/"), func(t *testing.T) {
			internet := newSegment(t)
			cert, key := certify(t)
			r := newRelay(internet, "--token-file", tokenFile(t), "--tls-cert", cert, "--tls-key", key, "--announce", "/ip4/"+public(1))
			var members []*node
			for i, ticket := range r.invitations("Bo", "Cy") {
				h := network(internet.behindNAT(2+i, symmetric))
				h.env = []string{"SSL_CERT_FILE=" + cert}
				members = append(members, h.join(ticket))
			}
			bo, cy := members[0], members[1]
			within(t, 10*time.Second, "meeting by invitation", together(bo, cy))
			exchange(bo, cy, strings.Repeat("x", 30_000))
			if l := bo.linkTo(cy); !l.Relayed || transport != "/quic-v1" && !strings.Contains(l.Addr, transport) {
				t.Errorf("the link is %+v, want one relayed over %s", l, transport)
			}
		})
	}
}

func TestANodeWithoutTheTokenGetsNothing(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		internet, file := newSegment(t), tokenFile(t)
		r := newRelay(internet, "--token-file", file)
		relay := []string{"--relay", r.addr("/quic-v1")}
		ana := internet.behindNAT(2, cone).join(room, append(relay, "--relay-token-file", file)...)
		// The room is public, so only the relay keeps these out. A release skips a ticket's token.
		strangers := []*node{
			internet.behindNAT(3, cone).join(room, relay...),
			internet.behindNAT(4, cone).running(release).join(ana.status().Ticket),
		}
		within(t, patience, "a status that says why", func() bool { return strings.Contains(strangers[0].status().Reason, "wants a token") })
		silent := start(t, internet.newHost(publicCIDR(5)).command("bash", "-c", "cat </dev/tcp/"+public(1)+"/4001"))
		throughout(t, 15*time.Second, "kept apart", func() bool {
			return !ana.sees(strangers[0]) && !ana.sees(strangers[1]) && !strangers[0].sees(strangers[1]) && !strangers[0].sees(ana)
		})
		within(t, patience, "closing an idle socket", func() bool { return strings.Contains(r.stderr.String(), "refused: idle") })
		for silent.stdout.Scan() { // it ends with the socket
			continue
		}
		if s := strangers[1].status(); s.Status != "disconnected" {
			t.Errorf("the release is %s (%s)", s.Status, s.Reason)
		}
		within(t, patience, "meeting by a ticket", together(ana, internet.behindNAT(6, cone).join(ana.status().Ticket)))
	})
}

// Their connections to it are quiet, so nothing else would tell them that it has forgotten them.
func TestDirectlyLinkedMembersAreFoundAtARestartedRelay(t *testing.T) {
	t.Parallel()
	internet := newSegment(t)
	r := newRelay(internet, "--token-file", tokenFile(t))
	tickets := r.invitations("Bo", "Cy", "Di")
	bo, cy := internet.behindNAT(2, cone).join(tickets[0]), internet.behindNAT(3, cone).join(tickets[1])
	within(t, patience, "moving to a direct link", punched(bo, cy))
	throughout(t, 20*time.Second, "online", together(bo, cy))
	r.kill()
	r.start()
	within(t, 30*time.Second, "meeting a newcomer", together(bo, internet.behindNAT(4, symmetric).join(tickets[2])))
}

func TestAFloodUnderALimitCutsNoLinkAndStarvesNoRoom(t *testing.T) {
	t.Parallel()
	const flooding = 70 * time.Second // longer than every timeout of a link
	for flag, transport := range map[string]string{"--bandwidth": "/quic-v1", "--node-bandwidth": "/ws"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			internet := newSegment(t)
			addr := newRelay(internet, flag, "30kB/s").addr(transport)
			join := func(uri string, n int) *node { return internet.behindNAT(n, symmetric).join(uri, "--relay", addr) }
			// The node that floods is in the quiet room too, over the same connection to the relay.
			ana, bo, cy := join(room, 2), join(room, 3), join("team://acme-corp/quiet", 4)
			quietAna := ana.enter(params{"dataset": cy.dataset})
			within(t, patience, "meeting", func() bool { return together(ana, bo)() && together(quietAna, cy)() })
			exchange(ana, bo, "hello")
			exchange(quietAna, cy, "hello")
			statuses := func() string { return ana.statuses.String() + bo.statuses.String() + cy.statuses.String() }
			before, began := statuses(), time.Now()
			const size = 50_000
			throughout(t, flooding, "linked, with the quiet room talking", func() bool {
				ana.call("channel.publish", params{"dataset": room, "tag": tag, "payload": strings.Repeat("x", size)}, nil)
				exchange(quietAna, cy, "still here")
				return statuses() == before && together(ana, bo)() && together(quietAna, cy)()
			})
			rate := float64(len(bo.inbox)*size) / time.Since(began).Seconds()
			if t.Logf("the flood: %.0f B/s", rate); rate < 15e3 || rate > 32e3 {
				t.Errorf("the flood arrived at %.0f B/s, want it slowed to near the limit", rate)
			}
		})
	}
}

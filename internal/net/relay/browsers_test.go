package relay

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/test"
	circuitv2 "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/proto"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/slots"
	"github.com/presencenode/presence-node/p2p"
)

// visitAsTab connects with a host that cannot listen. It uses WebSocket, because a WebRTC connection
// joins the mDNS group on every interface; e2e/tabs makes those, in namespaces.
func visitAsTab(t *testing.T, r *watched) visitor {
	t.Helper()
	h := check(libp2p.New(libp2p.NoListenAddrs, libp2p.EnableRelay(), libp2p.Transport(websocket.New)))(t)
	t.Cleanup(func() { _ = h.Close() })
	check(0, h.Connect(patient(t), *check(peer.AddrInfoFromString(r.addr(webSocket)))(t)))(t)
	return visitor{t, h, h.Network().Conns()[0]}
}

func TestATabWaitsInTheLobbyAndIsThenReachedThroughAClosedRelay(t *testing.T) {
	t.Parallel()
	r := startClosed(t, Config{Browsers: true})
	tab := visitAsTab(t, r)
	r.awaitMetric("waiting", 1)
	tab.settle(room)
	r.awaitMetric("waiting", 0)

	ana := joinWith(t, p2p.Config{Relays: []string{r.addr(tcp)}, RelayTokens: []string{token}}, public)
	r.awaitMetric("registrations", 2)
	check(0, ana.Connect(patient(t), r.addr(webRTC)+"/p2p-circuit/p2p/"+tab.host.ID().String()))(t)
	if relays := check(ana.Ticket(room))(t).Relays; !slices.Equal(relays, []string{r.addr(webRTC), r.addr(tcp)}) {
		t.Errorf("a ticket names the relay as %q", relays)
	}
}

func TestEverySlotAndWaitingPlaceCanBeATabs(t *testing.T) {
	t.Parallel()
	const maxNodes = 300
	manager := startRelay(t, Config{MaxNodes: maxNodes}).host.Network().ResourceManager()
	for range maxNodes + slots.LobbySize {
		// As libp2p's listener does.
		scope := check(manager.OpenConnection(network.DirInbound, false, ma.StringCast("/ip4/127.0.0.1/udp/1")))(t)
		t.Cleanup(scope.Done)
		check(0, errors.Join(scope.ReserveMemory(10*257<<10, network.ReservationPriorityMedium), scope.SetPeer(test.RandPeerIDFatal(t))))(t)
	}
}

func TestANodeTakesSecureWebSocketAsARelayDoes(t *testing.T) {
	t.Parallel()
	files, _ := withCertificate(t, Config{}, "ana.example.org", time.Hour)
	node := check(p2p.New(t.Context(), p2p.Config{Loopback: true, CertFile: files.CertFile, KeyFile: files.KeyFile, Logger: slog.New(slog.DiscardHandler)}))(t)
	defer node.Close()
	addrs := node.Addrs()
	secure := addrs[slices.IndexFunc(addrs, func(addr string) bool { return strings.Contains(addr, "/tls/sni/ana.example.org/ws") })]

	_, renewed := withCertificate(t, files, "ana.example.org", time.Hour)
	eventually(t, "the renewed certificate", func() bool {
		h := check(libp2p.New(libp2p.NoListenAddrs, libp2p.Transport(websocket.New, websocket.WithTLSClientConfig(trusting(renewed)))))(t)
		defer h.Close()
		return h.Connect(patient(t), *check(peer.AddrInfoFromString(secure))(t)) == nil
	})
}

// site returns a folder in which each file holds its own name, and beside which lies "secret".
func site(t *testing.T, names ...string) string {
	dir := filepath.Join(t.TempDir(), "page")
	for _, name := range append(names, "../secret") {
		check(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))(t)
		write(t, filepath.Join(dir, name), name)
	}
	return dir
}

func ask(dir, method, target string, headers ...string) *httptest.ResponseRecorder {
	w, request := httptest.NewRecorder(), httptest.NewRequest(method, target, nil)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	page(dir).ServeHTTP(w, request)
	return w
}

func TestOnlyThePagesOwnFilesAreServed(t *testing.T) {
	t.Parallel()
	dir := site(t, "index.html", "app.js", "help/index.html", "art/a.svg", "odd.bin", ".env", ".git/config", "app.js~")
	_ = os.Symlink("../secret", filepath.Join(dir, "out")) // Windows may refuse
	for target, want := range map[string]string{
		"/": "index.html text/html", "/?a=b": "index.html text/html", "/help/": "help/index.html text/html",
		"/app.js": "app.js text/javascript", "/art/a.svg": "art/a.svg image/svg+xml", "/odd.bin": "odd.bin application/octet-stream",
	} {
		w := ask(dir, http.MethodGet, target)
		h := w.Header()
		if got := w.Body.String() + " " + h.Get("Content-Type"); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s, want %s", target, got, want)
		}
		if h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Referrer-Policy") != "no-referrer" || h.Get("Content-Security-Policy") != "frame-ancestors 'none'" {
			t.Errorf("%s has the headers %q", target, h)
		}
	}
	for target := range strings.FieldsSeq("/art /art/ /.env /.git/config /%2eenv /../secret /art/../../secret /..%2fsecret /..%5csecret //app.js /out /app.js~ /app.js%00 /none") {
		if w := ask(dir, http.MethodGet, target); w.Code != http.StatusNotFound {
			t.Errorf("%s gives %d %q", target, w.Code, w.Body)
		}
	}
	if head, post := ask(dir, http.MethodHead, "/"), ask(dir, http.MethodPost, "/"); head.Code != http.StatusOK || head.Body.Len() > 0 || post.Code != http.StatusMethodNotAllowed {
		t.Errorf("HEAD gives %d %q, and POST %d", head.Code, head.Body, post.Code)
	}
}

func TestACompressedCopyIsServedWhileItIsCurrent(t *testing.T) {
	t.Parallel()
	dir := site(t, "app.js", "app.js.gz", "app.js.br")
	want := func(accepted, file, encoding string) {
		t.Helper()
		w := ask(dir, http.MethodGet, "/app.js", "Accept-Encoding", accepted)
		if w.Body.String() != file || w.Header().Get("Content-Encoding") != encoding || !strings.Contains(w.Header().Get("Content-Type"), "javascript") {
			t.Errorf("%q gives %q with %q", accepted, w.Body, w.Header())
		}
	}
	want("", "app.js", "")
	want("gzip, deflate, br", "app.js.br", "br")
	want("br; q=0, gzip;q=0.5", "app.js.gz", "gzip")

	tag := ask(dir, http.MethodGet, "/app.js").Header().Get("ETag")
	before := ask(dir, http.MethodGet, "/app.js", "If-None-Match", tag).Code
	check(0, os.Chtimes(filepath.Join(dir, "app.js"), time.Time{}, time.Now().Add(time.Minute)))(t)
	want("gzip, br", "app.js", "")
	if after := ask(dir, http.MethodGet, "/app.js", "If-None-Match", tag).Code; before != http.StatusNotModified || after != http.StatusOK {
		t.Errorf("a cached copy gets %d, and after a change %d", before, after)
	}
}

func TestThePageSharesTheWebSocketPorts(t *testing.T) {
	t.Parallel()
	config, cert := withCertificate(t, Config{Page: site(t, "index.html")}, "relay.example.org", time.Hour)
	r := startClosed(t, config)
	local := func(addr string) string {
		return "127.0.0.1:" + check(ma.StringCast(addr).ValueForProtocol(ma.P_TCP))(t)
	}
	secure := local(r.addr(secureWebSocket))
	if want := "https://" + strings.Replace(secure, "127.0.0.1", "relay.example.org", 1) + "/"; r.PageURL() != want {
		t.Errorf("the page is at %s, want %s", r.PageURL(), want)
	}
	trust := trusting(cert)
	trust.ServerName = "relay.example.org"
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}}
	defer browser.CloseIdleConnections()
	for _, url := range []string{"https://" + secure, "http://" + local(r.addr(webSocket))} {
		response, err := browser.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		if body := check(io.ReadAll(response.Body))(t); response.Body.Close() != nil || string(body) != "index.html" {
			t.Errorf("%s gives %q", url, body)
		}
	}
	r.door.lobby.mu.Lock()
	for _, g := range r.door.lobby.bySockets {
		if g.refusal != nil {
			t.Errorf("a browser would be refused as %v", g.refusal)
		}
	}
	r.door.lobby.mu.Unlock()
	r.awaitMetric("waiting", 2)
	exchange(t, joinTrusting(t, cert, []string{r.addr(webSocket)}), joinTrusting(t, cert, r.Addrs()), []byte("beside it"))
}

func TestAPageThatCannotBeServedIsRefusedOrDoubted(t *testing.T) {
	t.Parallel()
	good := site(t, "index.html", "relay.token", "tls/key.pem", "home/relay/keys", ".config/relay/keys")
	for want, config := range map[string]Config{
		"has no index.html": {Page: site(t, "app.js")},
		"missing":           {Page: filepath.Join(good, "missing")},
		"no listen address": {Page: good, Listen: []string{"/ip4/127.0.0.1/tcp/0"}},
		`relay.token" from`: {Page: good, TokenFile: filepath.Join(good, "relay.token")},
		`key.pem" from`:     {Page: good, KeyFile: filepath.Join(good, "tls", "key.pem")},
		`relay" from`:       {Page: good, ProfileDir: filepath.Join(good, "home", "relay")},
	} {
		config.Loopback = true
		if _, err := New(t.Context(), config); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", config, err, want)
		}
	}
	check(0, page(good).check(filepath.Join(good, "..", "secret"), filepath.Join(good, ".config", "relay")))(t)
	plain := startRelay(t, Config{Page: good, Announce: []string{"/dns/a.example.org/tcp/80/ws"}})
	if doubts := plain.Doubts(); plain.PageURL() != "" || len(doubts) != 1 || !strings.Contains(doubts[0], "no https address") {
		t.Errorf("the page is at %q, with the doubts %q", plain.PageURL(), doubts)
	}
	if got := startRelay(t, Config{Page: good, Announce: []string{"/dns/a.example.org/tcp/443/wss"}}).PageURL(); got != "https://a.example.org/" {
		t.Errorf("behind a proxy the page is at %q", got)
	}
}

func TestATabThatClosesBeforeItsRequestIsNotRefused(t *testing.T) {
	t.Parallel()
	r := startRelay(t, Config{})
	tab := visitAsTab(t, r)
	for _, id := range []protocol.ID{"/presence-node/meet/1", circuitv2.ProtoIDv2Hop} {
		s := tab.open(id)
		check(s.Write(nil))(t) // which names the protocol
		check(0, s.CloseWrite())(t)
		_, _ = io.ReadAll(s) // until the relay has dealt with it
	}
	if strings.Contains(r.log(), string(slots.BadRequest)) {
		t.Errorf("the log has a refusal:\n%s", r.log())
	}
}

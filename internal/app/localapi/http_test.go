package localapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/app/textconn"
)

// listen returns a server on a free loopback port, and its host and port.
func listen(t *testing.T) (*HTTPServer, string) {
	t.Helper()
	h, err := newWorld(t).node(Config{}).ListenHTTP("127.0.0.1:0", HTTPConfig{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	page, err := url.Parse(h.URL)
	if err != nil {
		t.Fatal(err)
	}
	return h, page.Host
}

func get(t *testing.T, target, header string) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	if err != nil {
		t.Fatal(err)
	}
	if name, value, ok := strings.Cut(header, ": "); name == "Host" {
		req.Host = value
	} else if ok {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(text)
}

func TestOtherOriginsAndCallersWithoutTheTokenAreRefused(t *testing.T) {
	h, host := listen(t)
	_, port, _ := strings.Cut(host, ":")
	token := "?token=" + h.token
	for path, allowed := range map[string]int{"/rpc": http.StatusUpgradeRequired, "/lync": http.StatusUpgradeRequired, "/metrics": http.StatusOK} {
		for _, c := range []struct {
			query, header string
			want          int
		}{
			{token, "", allowed},
			{"", "Authorization: Bearer " + h.token, allowed},
			{token, "Origin: http://" + host, allowed},
			{token, "Host: localhost:" + port, allowed},
			{token, "Host: [::1]:" + port, allowed},
			{"", "", http.StatusUnauthorized},
			{"?token=", "Origin: http://" + host, http.StatusUnauthorized},
			{token + "x", "", http.StatusUnauthorized},
			{token[:len(token)-1], "", http.StatusUnauthorized},
			{token, "Origin: https://other.example", http.StatusForbidden},
			{token, "Origin: http://127.0.0.1:1", http.StatusForbidden},
			{token, "Origin: null", http.StatusForbidden},
			{token, "Host: rebound.example:" + port, http.StatusForbidden},
			{token, "Host: localhost.rebound.example:" + port, http.StatusForbidden},
		} {
			if got, _ := get(t, "http://"+host+path+c.query, c.header); got != c.want {
				t.Errorf("%s%s with %q: status %d, want %d", path, c.query, c.header, got, c.want)
			}
		}
	}
	for _, path := range []string{"/", "/healthz"} {
		if status, body := get(t, "http://"+host+path, ""); status != http.StatusOK || body == "" || strings.Contains(body, h.token) {
			t.Errorf("%s: status %d and %q, want 200 and no token", path, status, body)
		}
		if status, _ := get(t, "http://"+host+path, "Host: rebound.example"); status != http.StatusForbidden {
			t.Errorf("%s under another name: status %d", path, status)
		}
	}
}

func TestListensOnlyOnLoopback(t *testing.T) {
	for addr, want := range map[string]string{
		"80": "127.0.0.1:80", ":0": "127.0.0.1:0", "LocalHost:80": "127.0.0.1:80", "[::1]:80": "[::1]:80",
		" http://127.0.0.1:80/": "127.0.0.1:80", //nolint:gocritic // pasted with a space
		"0.0.0.0:80":            "", "[::]:80": "", "192.0.2.1:80": "", "name.example:80": "", "localhost": "", ":70000": "", "": "",
	} {
		if got, err := loopbackAddr(addr); got != want || errors.Is(err, ephemeral.ErrInvalid) != (want == "") {
			t.Errorf("%q: got %q, %v, want %q", addr, got, err, want)
		}
	}
	h, host := listen(t)
	if _, err := h.server.ListenHTTP(host, HTTPConfig{}); err == nil || !strings.Contains(err.Error(), host) {
		t.Errorf("a port in use gives %v", err)
	}
}

type socket struct {
	*testing.T
	ctx context.Context
	ws  *websocket.Conn
}

func dial(t *testing.T, target string) socket {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	ws, _, err := websocket.Dial(ctx, target, nil) //nolint:bodyclose // Dial does
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ws.CloseNow() })
	return socket{t, ctx, ws}
}

// exchange sends a message and reads until one holds want.
func (s socket) exchange(message, want string) {
	s.Helper()
	err := s.ws.Write(s.ctx, websocket.MessageText, []byte(message))
	for got := []byte{}; err == nil && !strings.Contains(string(got), want); {
		_, got, err = s.ws.Read(s.ctx)
	}
	if err != nil {
		s.Fatalf("waiting for %s: %v", want, err)
	}
}

func TestWebSocketsAndMetrics(t *testing.T) {
	h, host := listen(t)
	rpc, lync := dial(t, h.RPCURL), dial(t, strings.Replace(h.RPCURL, "/rpc", "/lync", 1))
	huge := strings.Repeat("x", 2*textconn.MaxMessage)
	rpc.exchange(huge, "the message is 2097152 bytes")
	rpc.exchange(`{"jsonrpc":"2.0","id":1,"method":"dataset.open","params":{"dataset":"demo://lobby"}}`, `"ticket"`)
	rpc.exchange(`{"jsonrpc":"2.0","id":2,"method":"presence.join","params":{"dataset":"demo://lobby"}}`, `"online":1`)
	lync.exchange(huge, "malformed-frame")
	lync.exchange(`{"t":"sub","root":"doc","since":0}`, `{"t":"live","root":"doc","seq":0}`)

	_, metrics := get(t, "http://"+host+"/metrics?token="+h.token, "")
	for _, want := range []string{
		`windows 1`, `datasets 1`, `peers{liveness="online"} 1`, `neighbors{path="relayed"} 1`, `links 1`,
		`messages_total{direction="out"} 0`, `bytes_total{direction="in"} 42`, `drops_total{reason="slow-subscriber"} 0`,
	} {
		if !strings.Contains(metrics, "\npresence_node_"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if !strings.Contains(metrics, "# HELP presence_node_links Links to neighbors, summed over datasets") {
		t.Error("the metrics do not say what links counts")
	}
	if strings.Contains(metrics, "lobby") {
		t.Error("the metrics name a dataset")
	}

	h.Close()
	if c := h.server.census(); c.windows != 0 || c.datasets != 0 {
		t.Errorf("after Close: %+v", c)
	}
	if _, _, err := lync.ws.Read(lync.ctx); err == nil || lync.ctx.Err() != nil {
		t.Errorf("after Close a read gives %v", err)
	}
}

func TestAWindowTooManyIsToldWhy(t *testing.T) {
	h, _ := listen(t)
	for range maxWindows {
		if _, _, err := dial(t, h.RPCURL).ws.Read(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{"/rpc": `"kind":"busy"`, "/lync": `{"t":"err","reason":"busy"}`} {
		s := dial(t, strings.Replace(h.RPCURL, "/rpc", path, 1))
		if _, got, err := s.ws.Read(s.ctx); !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, %v, want %s", path, got, err, want)
		}
		_, _, err := s.ws.Read(s.ctx)
		if websocket.CloseStatus(err) != websocket.StatusTryAgainLater || !strings.Contains(err.Error(), "257 windows, limit 256") {
			t.Errorf("%s is closed with %v", path, err)
		}
	}
}

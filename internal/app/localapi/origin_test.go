package localapi

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
)

const devServer = "http://localhost:5173"

var typedOrigins = map[string]string{
	devServer: devServer, "HTTP://LocalHost:5173/": devServer, "\thttp://localhost:05173/#\n": devServer,
	"http://app.example:80": "http://app.example", "https://app.example:443/": "https://app.example",
	"http://app.example:443": "http://app.example:443", "http://[0:0::1]:5173": "http://[::1]:5173",
	"tauri://localhost/": "tauri://localhost", "http://tauri.localhost": "http://tauri.localhost",
	"app://./": "app://.", "app://-": "app://-", "chrome-extension://abcdef": "chrome-extension://abcdef",
	"file://": "file://", "FILE:///": "file://",
}

var badOrigins = map[string]string{
	"*": "no wildcards", "https://*.example": "no wildcards", "http://localhost:*": "no wildcards",
	"null": "any site can pose", "localhost:5173": "as in " + devServer, "app.example": "as in http://app.example",
	"": "has a scheme", "file": "file://", "file:": "file://", "5173": "as in " + devServer, ":5173": "as in " + devServer,
	devServer + "/board": "give " + devServer + " to", devServer + "/?token=hidden": "no path", "file:///app/index.html": "give file:// to",
	"file://server": "is file://", "http://": "no host", "http://:5173": "no host", "://localhost": "want a scheme",
	"http://ana:hidden@localhost": "want a scheme", "http://a http://b": "want a scheme", "ws://127.0.0.1:7420": "address of the page",
	"http://localhost:0": "1 to 65535", "http://localhost:70000": "1 to 65535", "http://bücher.example": "location.origin",
	"http://a$(b);c": "location.origin", "http://" + strings.Repeat("a", 300): "want a scheme",
}

func TestOriginsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range typedOrigins {
		if got, err := ParseOrigin(typed); got != want || err != nil {
			t.Errorf("%q gives %q and %v, want %q", typed, got, err, want)
		}
	}
	for typed, want := range badOrigins {
		if got, err := ParseOrigin(typed); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q gives %q and %v, want an error with %q", typed, got, err, want)
		}
	}
}

func FuzzParseOrigin(f *testing.F) {
	for _, origins := range []map[string]string{typedOrigins, badOrigins} {
		for typed := range origins {
			f.Add(typed)
		}
	}
	f.Fuzz(func(t *testing.T, typed string) {
		origin, err := ParseOrigin(typed)
		if err != nil {
			return
		}
		if again, err := ParseOrigin(origin); again != origin || err != nil || strings.ContainsAny(origin, "*$;&|`'\" \n") {
			t.Errorf("%q gives %q, which gives %q and %v", typed, origin, again, err)
		}
	})
}

func listenWith(t *testing.T, config HTTPConfig) *HTTPServer {
	h, err := newWorld(t).node(Config{}).ListenHTTP("0", config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

// handshake returns the status with which a page's WebSocket is answered.
func handshake(t *testing.T, target, origin string) int {
	t.Helper()
	ws, resp, err := websocket.Dial(t.Context(), target, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // Dial does
	if resp == nil {
		t.Fatal(err)
	}
	if ws != nil {
		_ = ws.CloseNow()
	}
	return resp.StatusCode
}

// fetch returns what a page is answered, and whether its browser lets it read that.
func fetch(handler http.Handler, target, origin string) (status int, body string, readable bool) {
	request, answer := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header.Set("Origin", origin)
	handler.ServeHTTP(answer, request)
	return answer.Code, answer.Body.String(), answer.Header().Get("Access-Control-Allow-Origin") == origin
}

func TestAllowedOriginsConnectWithTheToken(t *testing.T) {
	allowed := []string{devServer, "tauri://localhost", "http://tauri.localhost", "app://.", "file://"}
	h := listenWith(t, HTTPConfig{Origins: allowed})
	for _, target := range []string{h.RPCURL, strings.Replace(h.RPCURL, "/rpc", "/lync", 1)} {
		for _, origin := range allowed {
			if right, wrong := handshake(t, target, origin), handshake(t, target+"x", origin); right != http.StatusSwitchingProtocols || wrong != http.StatusUnauthorized {
				t.Errorf("%s gets %d with the token, and %d with another", origin, right, wrong)
			}
		}
		for _, origin := range []string{"null", "http://localhost:51730", "https://localhost:5173", "http://127.0.0.1:5173", "http://localhost", "http://tauri.localhost.example", "app://other"} {
			if got := handshake(t, target, origin); got != http.StatusForbidden {
				t.Errorf("%s gets %d", origin, got)
			}
		}
	}
}

func TestAPageCanReadWhyItWasRefusedAndNoMore(t *testing.T) {
	const token, rpc, other = "a token of this test", "http://127.0.0.1:7420/rpc", "http://localhost:3000"
	server := listenWith(t, HTTPConfig{Origins: []string{devServer}, Token: token}).http.Handler
	right := "?token=" + url.QueryEscape(token)
	refusal := "the node refuses pages of the origin " + other + "; if that is your application, start the node with --allow-origin " + other + "\n"
	for _, query := range []string{right, "?token=wrong", ""} {
		if status, body, readable := fetch(server, rpc+query, other); status != http.StatusForbidden || body != refusal || !readable {
			t.Errorf("%q gives %d and %q, readable: %t", query, status, body, readable)
		}
	}
	for _, c := range []struct {
		target, origin string
		status         int
		says           string
		readable       bool
	}{
		{rpc + "?token=wrong", devServer, http.StatusUnauthorized, "token is missing or wrong", true},
		{rpc + right, devServer, http.StatusUpgradeRequired, "WebSocket", true},
		{rpc + right, "null", http.StatusForbidden, `"null", and --allow-origin cannot admit it`, true},
		{rpc + right, "http://a;b", http.StatusForbidden, "cannot admit it", true},
		{"http://127.0.0.1:7420/metrics" + right, other, http.StatusForbidden, other, false},
		{"http://127.0.0.1:7420/client/index.js", devServer, http.StatusOK, "export", true},
		{"http://rebound.example:7420/rpc" + right, devServer, http.StatusForbidden, "Host", false},
	} {
		if status, body, readable := fetch(server, c.target, c.origin); status != c.status || !strings.Contains(body, c.says) || readable != c.readable {
			t.Errorf("%+v: got %d and %.200q, readable: %t", c, status, body, readable)
		}
	}
}

func TestTheLogNamesRefusedOriginsButCannotBeFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		guard := guardOrigin(nil, slog.New(slog.NewTextHandler(&log, nil)), nil)
		ask := func(origin string) { fetch(guard, "http://localhost/rpc?token=hidden", origin) }
		wantLines := func(n int, naming string) {
			t.Helper()
			if text := log.String(); strings.Count(text, "\n") != n || !strings.Contains(text, naming) || strings.Contains(text, "hidden") || len(text) > 400*n {
				t.Errorf("want %d lines, and %q among them:\n%s", n, naming, text)
			}
			log.Reset()
		}
		for range 100 {
			ask(devServer)
		}
		wantLines(1, "--allow-origin "+devServer)
		ask("http://" + strings.Repeat("long", 10000))
		wantLines(1, "http://longlong")
		for i := range 1000 {
			ask(fmt.Sprintf("https://%d.example", i))
		}
		wantLines(refusalsAtOnce-2, "https://0.example")
		time.Sleep(refusalEvery + time.Second)
		ask(devServer)
		ask("https://999.example")
		wantLines(1, "https://999.example")
	})
}

func TestAnyTokenWorksInThePrintedLinks(t *testing.T) {
	for _, token := range []string{"q3Jx/0aZ+base64+9w==", "a phrase&with#all?100%;é"} {
		h := listenWith(t, HTTPConfig{Token: token})
		if page, err := url.Parse(h.URL); err != nil || page.Query().Get("token") != token {
			t.Errorf("the page is %s: %v", h.URL, err)
		}
		dial(t, h.RPCURL).exchange(`{"jsonrpc":"2.0","id":1,"method":"node.info"}`, "capabilities")
		root, _, _ := strings.Cut(h.URL, "?")
		if status, _ := get(t, root+"metrics", "Authorization: Bearer "+token); status != http.StatusOK {
			t.Errorf("%q in a header gets %d", token, status)
		}
	}
}

func TestABase64TokenNeedsNoEscaping(t *testing.T) {
	const token = "q3Jx/0aZ+base64+9w=="
	rpc, _, _ := strings.Cut(listenWith(t, HTTPConfig{Token: token}).RPCURL, "?")
	if got := handshake(t, rpc+"?token="+token, ""); got != http.StatusSwitchingProtocols {
		t.Errorf("the status is %d", got)
	}
}

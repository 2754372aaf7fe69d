//go:build unix

package main

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// admits reports whether a page of an origin can open the API's WebSocket.
func (p *process) admits(origin string) bool {
	ws, _, err := websocket.Dial(p.Context(), p.ready.RPCURL, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // Dial does
	if err == nil {
		_ = ws.CloseNow()
	}
	return err == nil
}

func TestEveryCommandThatServesHTTPTakesOriginsAndATokenFile(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "api.token")
	flags := []string{"--token-file", file, "--allow-origin", "HTTP://Localhost:5173/", "--allow-origin", "tauri://localhost"}
	fromEnvironment := command(t, "serve", "--http", "0")
	fromEnvironment.cmd.Env = append(fromEnvironment.cmd.Env,
		"PRESENCE_NODE_TOKEN_FILE="+file, "PRESENCE_NODE_ALLOW_ORIGIN=http://localhost:5173, tauri://localhost")
	for _, p := range []*process{ // all start before the file is there
		fromEnvironment.start(),
		command(t, append([]string{"serve", "--http", "0"}, flags...)...).start(),
		command(t, append([]string{"join", lobby, "--web"}, flags...)...).start(),
		command(t, append([]string{"mesh", lobby, "-n", "1", "--web", "--json"}, flags...)...).start(),
	} {
		token := must(url.Parse(p.awaitReady().ready.RPCURL)).Query().Get("token")
		if kept := string(must(os.ReadFile(file))); kept != token+"\n" {
			t.Errorf("%s has the token %q, and the file %q", p.cmd.Args[1], token, kept)
		}
		if !p.admits("http://localhost:5173") || !p.admits("tauri://localhost") || p.admits("http://localhost:3000") {
			t.Errorf("%s does not admit just the two origins", p.cmd.Args[1])
		}
		eventually(t, "the refusal in the log", func() bool {
			return strings.Contains(p.stderr.String(), "--allow-origin http://localhost:3000")
		})
	}
}

package localapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/presencenode/presence-node/internal/app/lync"
	"github.com/presencenode/presence-node/internal/app/textconn"
	"github.com/presencenode/presence-node/internal/app/web"
)

// HTTPConfig says who may use an [HTTPServer]. The zero value admits its own page,
// and programs that are no browser, with a new token.
type HTTPConfig struct {
	// Origins are those of further pages, as [ParseOrigin] returns them. They need the token too.
	Origins []string
	// Token is the access token. Empty means a random one.
	Token string
}

// An HTTPServer serves the page, the API, lync and metrics on a loopback address.
type HTTPServer struct {
	// URL is the page and RPCURL the API's WebSocket. Both hold the access token.
	URL, RPCURL string

	server  *Server
	token   string
	lync    *lync.Endpoint
	http    *http.Server
	cancel  context.CancelFunc
	sockets slots
	close   func()
}

// ListenHTTP starts serving on addr, which is a port, or a loopback host and a
// port. Port 0 picks a free one. Any other host is an [ephemeral.ErrInvalid].
func (s *Server) ListenHTTP(addr string, config HTTPConfig) (*HTTPServer, error) {
	addr, err := loopbackAddr(addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("starting the HTTP server: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	h := &HTTPServer{
		server: s, token: cmp.Or(config.Token, rand.Text()), lync: lync.New(s.node, s.secret, s.log),
		cancel: cancel, sockets: make(slots, maxWindows),
	}
	h.URL = fmt.Sprintf("http://%s/?token=%s", listener.Addr(), url.QueryEscape(h.token))
	h.RPCURL = fmt.Sprintf("ws://%s/rpc?token=%s", listener.Addr(), url.QueryEscape(h.token))
	h.close = sync.OnceFunc(h.shutDown)
	h.http = &http.Server{
		Handler:           guardOrigin(config.Origins, s.log, h.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
	}
	s.mu.Lock()
	s.http = h
	s.mu.Unlock()
	go func() {
		if err := h.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP server stopped", "err", err)
		}
	}()
	return h, nil
}

// Close ends every connection, and waits until each has released what it held.
// It can be called twice.
func (h *HTTPServer) Close() { h.close() }

func (h *HTTPServer) shutDown() {
	_ = h.http.Close() // it fails only if the listener has, which is logged
	h.cancel()
	for range cap(h.sockets) {
		h.sockets.take(context.Background())
	}
}

func loopbackAddr(addr string) (string, error) {
	addr = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(addr), "http://"), "/")
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host, port = "", addr
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", invalidf("HTTP address %.80q: want a host and a port, such as 127.0.0.1:7420", addr)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return "", invalidf("HTTP address %.80q: the local API listens only on loopback, such as 127.0.0.1:%s", addr, port)
	}
	return net.JoinHostPort(host, port), nil
}

// isLoopback resolves no name, since whoever owns one can point it anywhere.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func (h *HTTPServer) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", web.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.Handle("GET /metrics", h.guardToken(h.metrics()))
	mux.Handle("GET /rpc", h.guardToken(h.webSocket(h.rpcProtocol())))
	mux.Handle("GET /lync", h.guardToken(h.webSocket(h.lyncProtocol())))
	return mux
}

func (h *HTTPServer) guardToken(next http.Handler) http.Handler {
	// A token in base64 that is put into a URL as it is arrives with spaces for its + signs.
	plain := func(token string) []byte { return []byte(strings.ReplaceAll(token, "+", " ")) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !ok {
			token = r.URL.Query().Get("token")
		}
		if subtle.ConstantTimeCompare(plain(token), plain(h.token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the access token is missing or wrong: use the link that the node printed, whose token is new at each start unless it has a --token-file", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// A protocol is what one path speaks on a WebSocket.
type protocol struct {
	// limit is the size in bytes of its largest message.
	limit int
	// serve fails only if it refuses the connection.
	serve func(context.Context, textconn.Conn) error
	// refusal returns the message that says why a connection is refused.
	refusal func(error) []byte
}

func (h *HTTPServer) rpcProtocol() protocol {
	return protocol{
		limit: h.server.limits().MessageBytes,
		serve: func(ctx context.Context, conn textconn.Conn) error {
			w, err := h.server.attach(maxUnanswered)
			if err == nil {
				w.serve(ctx, conn)
			}
			return err
		},
		refusal: func(err error) []byte {
			message, _ := encode(newResponse(null, nil, err)) // an error always encodes
			return message
		},
	}
}

func (h *HTTPServer) lyncProtocol() protocol {
	return protocol{
		limit: textconn.MaxMessage,
		serve: func(ctx context.Context, conn textconn.Conn) error {
			h.lync.Serve(ctx, conn)
			return nil
		},
		refusal: func(error) []byte { return lync.Busy() },
	}
}

// webSocket accepts even a connection that it refuses, because a browser shows
// its page nothing of a failed handshake.
func (h *HTTPServer) webSocket(p protocol) http.Handler {
	serve := func(ctx context.Context, conn textconn.Conn) error {
		select {
		case h.sockets <- struct{}{}:
			defer h.sockets.give()
			return p.serve(ctx, conn)
		default:
			return errTooManyWindows
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// guardOrigin has decided. The library's own check would refuse what that allows.
		ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
		if err != nil {
			return // Accept has answered
		}
		defer ws.CloseNow() //nolint:errcheck // it has usually failed already
		conn := textconn.WebSocket(ws, p.limit)
		if err := serve(r.Context(), conn); err != nil && conn.Write(r.Context(), p.refusal(err)) == nil {
			_ = ws.Close(websocket.StatusTryAgainLater, err.Error()) // the caller may have hung up first
		}
	})
}

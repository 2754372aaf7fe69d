package relay

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/net/announce"
	"github.com/presencenode/presence-node/internal/net/hostopts"
)

const indexFile = "index.html"

// contentTypes does not ask the system, whose table can be wrong about JavaScript on Windows;
// browsers refuse a module of another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".txt": "text/plain; charset=utf-8",
	".js": "text/javascript; charset=utf-8", ".mjs": "text/javascript; charset=utf-8", ".wasm": "application/wasm",
	".json": "application/json", ".map": "application/json", ".webmanifest": "application/manifest+json",
	".svg": "image/svg+xml", ".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif",
	".webp": "image/webp", ".avif": "image/avif", ".ico": "image/x-icon", ".woff": "font/woff", ".woff2": "font/woff2",
}

// encodings are the compressed copies that may lie beside a file, the smallest first.
var encodings = []struct{ name, suffix string }{{"br", ".br"}, {"gzip", ".gz"}}

// A page is a folder of static files. It is opened for each request, so that it can be replaced
// without a restart, which would cut every link.
type page string

// check also fails if any of the secrets, which are files and folders, would be served.
func (p page) check(secrets ...string) error {
	root, err := os.OpenRoot(string(p))
	if err != nil {
		return fmt.Errorf("%w page: %w", ephemeral.ErrInvalid, err)
	}
	defer root.Close()
	if regular(root, indexFile) == nil {
		return fmt.Errorf("%w page %q: that folder has no %s; give the one that holds the built page", ephemeral.ErrInvalid, string(p), indexFile)
	}
	for _, secret := range secrets {
		if secret != "" && p.reveals(secret) {
			return fmt.Errorf("%w page %q: anyone could download %q from it; give the page a folder of its own", ephemeral.ErrInvalid, string(p), secret)
		}
	}
	return nil
}

// reveals reports whether a file or folder lies in the page, under a name that is served.
func (p page) reveals(secret string) bool {
	name, err := filepath.Rel(realPath(string(p)), realPath(secret))
	return err == nil && (name == "." || isServed(filepath.ToSlash(name)))
}

// realPath returns "" for a file that is not there.
func realPath(name string) string {
	absolute, _ := filepath.Abs(name)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}

// isServed refuses hidden names, and those that on Windows lead to a file by another name.
func isServed(name string) bool {
	return fs.ValidPath(name) && !strings.Contains("/"+name, "/.") && !strings.ContainsAny(name, `\:~`)
}

// regular returns nil unless name is an ordinary file within root, also by way of any link.
func regular(root *os.Root, name string) fs.FileInfo {
	if info, err := root.Stat(name); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

func (p page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	// The rest of the page's policy is in its HTML, where this part would be ignored.
	h.Set("Content-Security-Policy", "frame-ancestors 'none'")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		h.Set("Allow", "GET, HEAD")
		http.Error(w, "only GET and HEAD are allowed", http.StatusMethodNotAllowed)
	} else if !p.serve(w, r) {
		http.NotFound(w, r)
	}
}

func (p page) serve(w http.ResponseWriter, r *http.Request) (found bool) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	if name == "" || strings.HasSuffix(name, "/") {
		name += indexFile
	}
	if !isServed(name) {
		return false
	}
	root, err := os.OpenRoot(string(p))
	if err != nil {
		return false
	}
	defer root.Close()
	info := regular(root, name)
	if info == nil {
		return false
	}
	encoding, suffix := "", ""
	for _, e := range encodings {
		// An older copy is of what the file once was. Copying a folder may lose the order within a second.
		if packed := regular(root, name+e.suffix); packed != nil && accepts(r, e.name) && info.ModTime().Sub(packed.ModTime()).Seconds() < 2 {
			encoding, suffix = e.name, e.suffix
			break
		}
	}
	file, err := root.Open(name + suffix)
	if err != nil {
		return false
	}
	defer file.Close()
	h := w.Header()
	if encoding != "" {
		h.Set("Content-Encoding", encoding)
	}
	h.Set("Content-Type", cmp.Or(contentTypes[strings.ToLower(path.Ext(name))], "application/octet-stream"))
	h.Set("Vary", "Accept-Encoding")
	h.Set("Cache-Control", "no-cache")
	// A date alone would keep the newer page in caches after a return to an older one.
	h.Set("ETag", fmt.Sprintf(`"%x-%x%s"`, info.ModTime().UnixNano(), info.Size(), suffix))
	http.ServeContent(w, r, name, info.ModTime(), file)
	return true
}

func accepts(r *http.Request, encoding string) bool {
	for offer := range strings.SplitSeq(strings.ReplaceAll(r.Header.Get("Accept-Encoding"), " ", ""), ",") {
		if name, weight, _ := strings.Cut(offer, ";q="); name == encoding {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}

// servePage is for requests on a WebSocket port that ask for no WebSocket.
func (r *Relay) servePage(w http.ResponseWriter, request *http.Request) {
	r.door.lobby.browsing(request)
	page(r.config.Page).ServeHTTP(w, request)
}

// PageURL returns where browsers get the page, or "" if there is none or no secure way to it.
func (r *Relay) PageURL() string {
	if r.config.Page == "" {
		return ""
	}
	best := r.announcer.Best(r.host)
	if i := slices.IndexFunc(best, hostopts.IsSecureWebSocket); i >= 0 {
		return urlOf(best[i], "https", "443")
	}
	for _, addr := range best {
		if announce.KindOf(addr) == announce.WebSocket && hostopts.IsLoopback(addr) {
			return urlOf(addr, "http", "80")
		}
	}
	return ""
}

func urlOf(addr ma.Multiaddr, scheme, usualPort string) string {
	name, _ := addr.ValueForProtocol(ma.P_SNI)
	port, _ := addr.ValueForProtocol(ma.P_TCP)
	return scheme + "://" + strings.TrimSuffix(net.JoinHostPort(cmp.Or(name, addr[0].Value()), port), ":"+usualPort) + "/"
}

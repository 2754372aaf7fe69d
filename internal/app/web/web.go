// Package web serves the "N online now" page and the JavaScript client that it
// is built on. The files are static and hold no data: the page gets everything
// from the local API, with the token in its own address.
package web

import (
	"embed"
	"io/fs"
	"net/http"
	"path"

	"github.com/presencenode/presence-node/client"
)

//go:embed page
var page embed.FS

// policy allows nothing from another origin, nothing inline, and no way for a
// script to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not ask the system, whose table can be wrong about
// JavaScript on Windows; browsers refuse a module of another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page at "/" and the client's modules under "/client/".
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, page, "page/index.html")
	})
	mux.HandleFunc("GET /{file}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, page, "page/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /client/{file}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, client.Source, "src/"+r.PathValue("file"))
	})
	return mux
}

func serve(w http.ResponseWriter, r *http.Request, files fs.FS, name string) {
	content, err := fs.ReadFile(files, name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	h := w.Header()
	h.Set("Content-Type", contentTypes[path.Ext(name)])
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	// The page's address holds the token.
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
	_, _ = w.Write(content) // A browser that has gone needs no answer.
}

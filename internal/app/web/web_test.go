package web

import (
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

var reference = regexp.MustCompile(`(?:src=|href=|from |@import )"([^"#]+)"`)

func TestEverythingThePageRefersToIsServedUnderThePolicy(t *testing.T) {
	seen := map[string]bool{}
	var visit func(target string)
	visit = func(target string) {
		if seen[target] {
			return
		}
		seen[target] = true
		w := get(target)
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" {
			t.Errorf("%s: status %d, type %q", target, w.Code, w.Header().Get("Content-Type"))
		}
		if got := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") {
			t.Errorf("%s: policy %q", target, got)
		}
		for _, match := range reference.FindAllStringSubmatch(w.Body.String(), -1) {
			switch next := match[1]; {
			case strings.HasPrefix(next, "./"):
				visit(path.Join(path.Dir(target), next))
			case strings.HasPrefix(next, "/") && !strings.HasPrefix(next, "//"):
				visit(next)
			}
		}
	}
	visit("/")
	for _, want := range []string{"/main.js", "/theme.css", "/client/rpc.js"} {
		if !seen[want] {
			t.Errorf("the page does not lead to %s", want)
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, target := range []string{"/web.go", "/page/main.js", "/client/", "/client/embed.go", "/client/..%2Fembed.go"} {
		if w := get(target); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d, want 404", target, w.Code)
		}
	}
}

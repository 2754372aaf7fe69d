package localapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// Any page can be refused, under as many names as it likes. So the log names each
// origin once, and after the first few only one in a while.
const (
	refusalsRemembered = 256
	refusalsAtOnce     = 16
	refusalEvery       = 10 * time.Minute
	maxOriginBytes     = 300
)

var (
	defaultPorts = map[string]uint64{"http": 80, "https": 443}
	// hostName admits "." and "-", which Electron applications use, and nothing
	// that a shell would act on, since a refusal offers the origin for pasting.
	hostName = regexp.MustCompile(`^[a-z0-9._-]*$`)
	// looksLikeHost tells what only lacks its scheme from a lone port or scheme.
	looksLikeHost = regexp.MustCompile(`localhost|[.\]]`)
)

// ParseOrigin returns an origin as a browser would send it, from one as a person
// would type it. Its errors do not quote the text, which may be a link with a token.
func ParseOrigin(text string) (string, error) {
	const example = "http://localhost:5173"
	text = strings.ToLower(strings.TrimSpace(text))
	switch {
	case strings.Contains(text, "*"):
		return "", errors.New("there are no wildcards: name each origin, such as " + example)
	case text == "null":
		return "", errors.New("any site can pose as null: serve the page from an origin such as " + example + ", or in Electron allow file://")
	case !strings.Contains(text, "://"):
		if origin, err := ParseOrigin("http://" + text); err == nil && looksLikeHost.MatchString(text) {
			return "", fmt.Errorf("an origin has a scheme, as in %s", origin)
		}
		return "", errors.New("an origin has a scheme, as in " + example + " or file://")
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Opaque != "" || u.User != nil || len(text) > maxOriginBytes {
		return "", errors.New("want a scheme, a host and perhaps a port, such as " + example)
	}
	if u.Scheme == "ws" || u.Scheme == "wss" {
		return "", errors.New("want the address of the page and not of a WebSocket, such as " + example)
	}
	host, err := originHost(u)
	if err != nil {
		return "", err
	}
	origin := u.Scheme + "://" + host
	if strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return "", fmt.Errorf("a browser does not say which page asks, so an origin has no path: give %s to allow all of its pages", origin)
	}
	return origin, nil
}

// originHost returns the host of u, and its port unless that is the scheme's own.
func originHost(u *url.URL) (string, error) {
	host := u.Hostname()
	defaultPort, isWeb := defaultPorts[u.Scheme]
	switch ip, err := netip.ParseAddr(host); {
	case u.Scheme == "file" && u.Host != "":
		return "", errors.New("all files have one origin, which is file://")
	case host == "" && (isWeb || u.Host != ""):
		return "", errors.New("it has no host")
	case err == nil && ip.Is6() && ip.Zone() == "":
		host = "[" + ip.String() + "]"
	case !hostName.MatchString(host):
		return "", errors.New("want the host as the page's location.origin has it, in ASCII letters, digits, dots and dashes")
	}
	if u.Port() == "" {
		return host, nil
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case err != nil || port == 0:
		return "", errors.New("want the port that the page is served on, from 1 to 65535")
	case port == defaultPort:
		return host, nil
	}
	return fmt.Sprintf("%s:%d", host, port), nil
}

// An originGuard refuses pages of other origins than the server's own and those
// allowed, and pages that have rebound their own name to this machine.
type originGuard struct {
	allowed []string
	next    http.Handler
	log     *slog.Logger
	logged  *lru.Cache[string, struct{}]
	logRate *rate.Limiter
}

func guardOrigin(allowed []string, log *slog.Logger, next http.Handler) http.Handler {
	logged, _ := lru.New[string, struct{}](refusalsRemembered) // the size is positive
	return &originGuard{allowed, next, log, logged, rate.NewLimiter(rate.Every(refusalEvery), refusalsAtOnce)}
}

func (g *originGuard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
		http.Error(w, "the Host must be localhost or a loopback address", http.StatusForbidden)
		return
	}
	w.Header().Set("Vary", "Origin")
	switch origin := r.Header.Get("Origin"); {
	case origin == "" || strings.EqualFold(origin, "http://"+r.Host):
	case slices.Contains(g.allowed, strings.ToLower(origin)):
		w.Header().Set("Access-Control-Allow-Origin", origin)
	default:
		g.refuse(w, r, origin)
		return
	}
	// The page's address holds the token.
	w.Header().Set("Referrer-Policy", "no-referrer")
	g.next.ServeHTTP(w, r)
}

// refuse does not look at the token, so its answer cannot tell whether that is right.
func (g *originGuard) refuse(w http.ResponseWriter, r *http.Request, origin string) {
	why := refusalOf(origin)
	if !g.logged.Contains(why) && g.logRate.Allow() {
		g.logged.Add(why, struct{}{})
		g.log.Warn(why)
	}
	// A browser shows a page nothing of a failed handshake, so the client fetches this.
	if r.URL.Path == "/rpc" {
		w.Header().Set("Access-Control-Allow-Origin", origin)
	}
	http.Error(w, why, http.StatusForbidden)
}

func refusalOf(origin string) string {
	parsed, err := ParseOrigin(origin)
	if err != nil {
		return fmt.Sprintf("the node refuses pages of the origin %+.80q, and --allow-origin cannot admit it: %v", origin, err)
	}
	return fmt.Sprintf("the node refuses pages of the origin %s; if that is your application, start the node with --allow-origin %[1]s", parsed)
}

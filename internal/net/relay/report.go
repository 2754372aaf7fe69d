package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"

	"github.com/presencenode/presence-node/ephemeral"
	"github.com/presencenode/presence-node/internal/proto/slots"
)

// Each reason is logged this often at most, so that a flood of one does not hide another.
const linesPerSecond, linesAtOnce = 1, 20

// A report is the relay's log and metrics. It is safe for concurrent use. No label names a node
// or a room: metrics are stored, and those must not be.
type report struct {
	log           *slog.Logger
	registry      *prometheus.Registry
	circuits      prometheus.Gauge
	bytes, slowed prometheus.Counter
	unreadable    prometheus.Gauge
	reasons       map[slots.Reason]*reasonReport
}

type reasonReport struct {
	total    prometheus.Counter
	lines    *rate.Limiter
	unlogged atomic.Int64
}

func options(name, help string) prometheus.Opts {
	return prometheus.Opts{Name: "presence_node_relay_" + name, Help: help}
}

func newReport(log *slog.Logger) *report {
	r := &report{log: log, registry: prometheus.NewRegistry(), reasons: map[slots.Reason]*reasonReport{}}
	with := promauto.With(r.registry)
	r.circuits = with.NewGauge(prometheus.GaugeOpts(options("circuits", "Relayed connections.")))
	r.unreadable = with.NewGauge(prometheus.GaugeOpts(options("unreadable_files", "Token files and certificates that have changed and cannot be used.")))
	r.bytes = with.NewCounter(prometheus.CounterOpts(options("bytes_total", "Bytes carried from node to node.")))
	r.slowed = with.NewCounter(prometheus.CounterOpts(options("slowed_seconds_total", "Time that circuits have waited for a bandwidth limit.")))
	refusals := with.NewCounterVec(prometheus.CounterOpts(options("refusals_total", "Requests refused and connections closed.")), []string{"reason"})
	for _, reason := range slots.Reasons {
		r.reasons[reason] = &reasonReport{total: refusals.WithLabelValues(string(reason)), lines: rate.NewLimiter(linesPerSecond, linesAtOnce)}
	}
	return r
}

// refused counts and logs an error that is a refusal, with attributes that say of whom.
func (r *report) refused(err error, who ...any) {
	refusal, ok := errors.AsType[slots.Refusal](err)
	if !ok {
		return
	}
	reason := r.reasons[refusal.Reason]
	if reason.total.Inc(); !reason.lines.Allow() {
		reason.unlogged.Add(1)
		return
	}
	if refusal.Limit > 0 {
		who = append(who, "limit", refusal.Limit)
	}
	if skipped := reason.unlogged.Swap(0); skipped > 0 {
		who = append(who, "unlogged", skipped)
	}
	r.log.Warn("refused: "+string(refusal.Reason), who...)
}

func (r *Relay) serveMetrics() error {
	if r.config.Metrics == "" {
		return nil
	}
	listener, err := listenForMetrics(strings.TrimSpace(r.config.Metrics), r.config.Loopback)
	if err != nil {
		return err
	}
	registry := r.report.registry
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func() int) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts(options(name, help)), func() float64 { return float64(value()) })
	}
	gauge("nodes", "Nodes that have a slot.", r.door.countNodes)
	gauge("max_nodes", "Slots, taken or not.", func() int { return r.config.MaxNodes })
	gauge("waiting", "Connections whose node has no slot.", r.door.lobby.count)
	gauge("rooms", "Rooms that a node is registered in.", func() int { rooms, _ := r.point.Count(); return rooms })
	gauge("registrations", "Nodes in rooms: one counts once in each.", func() int { _, n := r.point.Count(); return n })
	if r.certificate != nil {
		gauge("certificate_expiry_timestamp_seconds", "When the certificate in use expires.", func() int { return int(r.certificate.Leaf().NotAfter.Unix()) })
	}

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", r.health)
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	r.parts, r.metricsURL = append(r.parts, server), "http://"+listener.Addr().String()+"/metrics"
	r.tasks.Go(func(context.Context) { _ = server.Serve(listener) }) // it ends when it is closed
	return nil
}

func listenForMetrics(address string, loopback bool) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w metrics address %q: want a host and a port, such as 127.0.0.1:9464: %w", ephemeral.ErrInvalid, address, err)
	case loopback && !addr.IP.IsLoopback():
		return nil, fmt.Errorf("%w metrics address %s: it is not loopback, and only loopback is allowed", ephemeral.ErrInvalid, address)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("serving metrics: %w", err)
	}
	return listener, nil
}

// health fails only for what a restart would mend: it would cut every link.
func (r *Relay) health(w http.ResponseWriter, _ *http.Request) {
	if open := len(r.host.Network().ListenAddresses()); open < r.listeners {
		http.Error(w, fmt.Sprintf("only %d of %d listeners are open", open, r.listeners), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintf(w, "ok: %d of %d nodes\n", r.door.countNodes(), r.config.MaxNodes)
}

package localapi

import (
	"maps"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// No label names a dataset or a peer: metrics are stored, and those must not be.
var (
	windowsMetric   = describe("windows", "Windows attached to the local API.")
	datasetsMetric  = describe("datasets", "Datasets that windows have open.")
	peersMetric     = describe("peers", "Clients in the rosters of all datasets, this one included.", "liveness")
	neighborsMetric = describe("neighbors", "Neighbors in all datasets, by the way to them.", "path")
	linksMetric     = describe("links", "Links to neighbors, summed over datasets: a node counts once in each that it shares.")
	messagesMetric  = describe("messages_total", "Messages exchanged with other nodes.", "direction")
	bytesMetric     = describe("bytes_total", "Bytes exchanged with other nodes.", "direction")
	dropsMetric     = describe("drops_total", "Messages that were discarded.", "reason")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("presence_node_"+name, help, labels, nil)
}

func (h *HTTPServer) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.CollectorFunc(h.collect),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (h *HTTPServer) collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, n int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), labels...)
	}
	counter := func(desc *prometheus.Desc, n uint64, label string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), label)
	}
	c := h.server.census()
	gauge(windowsMetric, c.windows)
	gauge(datasetsMetric, c.datasets)
	gauge(neighborsMetric, c.direct, "direct")
	gauge(neighborsMetric, c.relayed, "relayed")
	for _, liveness := range []string{"online", "idle", "stale"} {
		gauge(peersMetric, c.peers[liveness], liveness)
	}
	stats := h.server.node.Stats()
	gauge(linksMetric, stats.Links)
	counter(messagesMetric, stats.MessagesIn, "in")
	counter(messagesMetric, stats.MessagesOut, "out")
	counter(bytesMetric, stats.BytesIn, "in")
	counter(bytesMetric, stats.BytesOut, "out")
	// Always one series, so that a rate over drops is zero rather than absent.
	c.drops["slow-subscriber"] += 0
	for _, drops := range []map[string]uint64{stats.Drops, h.lync.Drops()} {
		for reason, n := range drops {
			c.drops[reason] += n
		}
	}
	for reason, n := range c.drops {
		counter(dropsMetric, n, reason)
	}
}

type census struct {
	windows, datasets, direct, relayed int
	peers                              map[string]int
	drops                              map[string]uint64
}

func (s *Server) census() census {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := census{windows: len(s.windows), datasets: len(s.spaces), peers: map[string]int{}, drops: maps.Clone(s.pastDrops)}
	for uri, sp := range s.spaces {
		for _, n := range s.node.Neighbors(uri) {
			if n.Relayed {
				c.relayed++
			} else {
				c.direct++
			}
		}
		if sp.room != nil {
			for _, peer := range sp.room.Roster().Peers {
				c.peers[string(peer.Liveness)]++
			}
			for reason, n := range sp.room.Drops() {
				c.drops[reason] += n
			}
		}
	}
	return c
}

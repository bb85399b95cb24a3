package metrics

import (
	"context"
	"crypto/x509"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"millrace/broker"
	"millrace/broker/stats"
	"millrace/tools/web"
)

const (
	// At most maxScrapes are served at once. Others wait in line, for up to linePatience.
	maxScrapes   = 4
	linePatience = 5 * time.Second
	// sampleGap keeps a flood of scrapes from becoming work for the loops.
	sampleGap = 100 * time.Millisecond
)

// Config describes what is reported.
type Config struct {
	Node *broker.Node
	// Version is the program's, and Backend that of its IO.
	Version, Backend string
	// Certificates return the node's newest, by what they are used for.
	Certificates map[string]func() *x509.Certificate
}

type handler struct {
	cfg     Config
	process *prometheus.Registry
	places  chan struct{}
	lags    *lagCache

	mu      sync.Mutex
	sampler *broker.Sampler
	roster  roster
	last    *sample
}

// A sample is shared by the scrapes that were waiting when it was taken.
type sample struct {
	*stats.Snapshot
	began  time.Time
	topics topicReport
}

// Handler serves scrapes. It is for [web.Config.Metrics], which finds out who is asking.
func Handler(cfg Config) http.Handler {
	h := &handler{
		cfg: cfg, process: prometheus.NewRegistry(), places: make(chan struct{}, maxScrapes),
		sampler: cfg.Node.NewSampler(), roster: roster{limit: maxTopics}, last: &sample{},
	}
	h.lags = &lagCache{measure: func(ctx context.Context) (lagReport, error) {
		return measureLag(ctx, cfg.Node.Self())
	}}
	h.process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	visitor, known := web.Visitor(r)
	// A wrong password must fail the scrape, or some series would go missing in silence.
	if _, _, tried := r.BasicAuth(); tried && !known && h.cfg.Node.Serving() {
		web.Refuse(w, r)
		return
	}
	select {
	case h.places <- struct{}{}:
		defer func() { <-h.places }()
	case <-time.After(linePatience):
		http.Error(w, "too many scrapes at once; try again", http.StatusServiceUnavailable)
		return
	case <-r.Context().Done():
		return
	}
	s := &scrape{cfg: &h.cfg, sample: h.sample()}
	if known && s.Serving {
		s.may, s.lags = visitor.May, h.lags.get()
	}
	own := prometheus.NewRegistry()
	own.MustRegister(s)
	promhttp.HandlerFor(prometheus.Gatherers{h.process, own}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// sample returns one that was begun after the call.
func (h *handler) sample() *sample {
	asked := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.last.began.After(asked) {
		return h.last
	}
	time.Sleep(time.Until(h.last.began.Add(sampleGap)))
	h.last = &sample{began: time.Now()}
	h.last.Snapshot = h.sampler.Sample(context.Background()) // It is for others too.
	h.last.topics = h.roster.update(h.last.Topics, h.last.began)
	return h.last
}

package metrics

import (
	"runtime"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker/wire/mirrorwire"
	"millrace/coordinator/access"
)

// A scrape is what one request is told.
type scrape struct {
	*sample
	cfg *Config
	// Both are empty for a scraper that has not logged in where it could.
	may  func(kmsg.ACLOperation, access.Resource) bool
	lags lagReport
}

// Describe implements [prometheus.Collector]. A registry that lasts one request has no use for it.
func (*scrape) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (s *scrape) Collect(out chan<- prometheus.Metric) {
	for _, section := range catalogue {
		if section.needs == aServingNode && !s.Serving || section.needs == aVisitor && s.may == nil {
			continue
		}
		for _, f := range section.families {
			f.read(s, series{prometheus.NewDesc(prefix+f.name, f.help, f.labels, nil), f.kind, out})
		}
	}
}

func (s *scrape) sees(r access.Resource) bool { return s.may(kmsg.ACLOperationDescribe, r) }

func (s *scrape) buildInfo(out series) {
	out.put(1, strconv.Itoa(int(s.Node)), label(s.cfg.Version), runtime.Version(), s.cfg.Backend)
}

func (s *scrape) certificates(out series) {
	for use, current := range s.cfg.Certificates {
		out.put(float64(current().NotAfter.Unix()), use)
	}
}

func (s *scrape) requests(out series) {
	for key, n := range s.Requests[:] {
		if api := kmsg.Key(key); n > 0 || api == kmsg.Produce || api == kmsg.Fetch {
			out.put(float64(n), api.Name())
		}
	}
	for api, n := range map[kmsg.Key]uint64{mirrorwire.AppendKey: s.MirrorAppends, mirrorwire.RewindKey: s.MirrorRewinds} {
		if n > 0 {
			out.put(float64(n), mirrorwire.KeyName(api))
		}
	}
}

func (s *scrape) failures(out series) {
	for f, n := range s.Failures {
		name := strconv.Itoa(int(f.Code))
		if err := kerr.TypedErrorForCode(f.Code); err.Code == f.Code { // Others all come back as one.
			name = err.Message
		}
		out.put(float64(n), mirrorwire.KeyName(f.API), name)
	}
}

func (s *scrape) produceStages(out series) {
	out.putLatency(&s.Produce.Queue, "queue")
	out.putLatency(&s.Produce.Sync, "sync")
	out.putLatency(&s.Produce.Replication, "replication")
	out.putLatency(&s.Produce.Send, "send")
}

func (s *scrape) groupLags(out series) {
	for _, l := range s.lags.lags {
		if s.sees(access.Group(l.group)) && s.sees(access.Topic(l.topic)) {
			out.put(float64(l.records), label(l.group), l.topic)
		}
	}
}

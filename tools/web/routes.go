package web

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/access"
)

// Config describes what the port serves.
type Config struct {
	Node *broker.Node
	// Hosts are the names that a request may be addressed to, besides addresses, localhost
	// and those in the certificate.
	Hosts []string
	// Certificate returns the node's newest. It is nil if there is none.
	Certificate func() *x509.Certificate

	// Console gets / and, from visitors only, /api/. Metrics gets /metrics from anyone, and
	// must ask who that is. Either may be nil.
	Console, Metrics http.Handler
	Profiling        bool
}

// Handler answers every request to the port.
func Handler(cfg Config) http.Handler {
	g, mux := newGate(cfg.Node), http.NewServeMux()
	addHealth(mux, cfg.Node)
	mux.HandleFunc("POST /api/login", g.logIn)
	mux.HandleFunc("POST /api/logout", g.logOut)
	mux.Handle("GET /api/session", g.identify(http.HandlerFunc(g.describeSession)))
	if cfg.Console != nil {
		mux.Handle("/", cfg.Console)
		mux.Handle("/api/", g.identify(visitorsOnly(cfg.Console)))
	}
	if cfg.Metrics != nil {
		mux.Handle("GET /metrics", g.identify(cfg.Metrics))
	}
	if cfg.Profiling {
		mux.Handle("/debug/pprof/", g.identify(g.operatorsOnly(profiles())))
	}
	return withHeaders(newHosts(cfg).check(sameOrigin(http.MaxBytesHandler(mux, maxBodyBytes))))
}

func addHealth(mux *http.ServeMux, node *broker.Node) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := node.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

// operatorsOnly lets a node that is starting, and so knows no users, be profiled from its own machine.
func (g *gate) operatorsOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch v, known := Visitor(r); {
		case known && v.May(kmsg.ACLOperationDescribe, access.Cluster), !g.node.Serving() && addressOf(r).IsLoopback():
			next.ServeHTTP(w, r)
		case known:
			fail(w, r, http.StatusForbidden, "you need the Describe permission on the cluster")
		default:
			Refuse(w, r)
		}
	})
}

func forScript(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

// fail answers in JSON under /api/, and in plain text elsewhere.
func fail(w http.ResponseWriter, r *http.Request, status int, cause string) {
	if !forScript(r) {
		http.Error(w, cause, status)
		return
	}
	answer(w, status, map[string]string{"error": cause})
}

func answer[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}

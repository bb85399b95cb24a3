package serve

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"millrace/tools/web"
)

func TestTheHTTPPortKnowsTheNamesInTheFlags(t *testing.T) {
	p := sources{flags: "--advertise broker1:9092 --http-host Alias.example --http-host other:80"}.mustPlan(t, eightCPUs)
	machine, _ := os.Hostname()
	for host, want := range map[string]int{
		"broker1": http.StatusOK, "alias.example": http.StatusOK, "other:9640": http.StatusOK, machine: http.StatusOK,
		"stranger.example": http.StatusForbidden,
	} {
		answer := httptest.NewRecorder()
		web.Handler(p.site(nil)).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://"+host+"/healthz", nil))
		if answer.Code != want {
			t.Errorf("%s got %d, want %d", host, answer.Code, want)
		}
	}
}

func TestAnExposedHTTPPortIsWarnedOf(t *testing.T) {
	amongCertificates(t)
	for _, c := range []struct {
		flags       string
		loginNeeded bool
		want        string
	}{
		{"--http 127.0.0.1:1", false, ""},
		{"--http 0.0.0.0:1", false, "without a login"},
		{"--http 0.0.0.0:1", true, "unencrypted"},
		{"--http https://0.0.0.0:1" + ownPair, true, ""},
	} {
		var log strings.Builder
		p := sources{flags: c.flags}.mustPlan(t, eightCPUs)
		p.node.Logger = slog.New(slog.NewTextHandler(&log, nil))
		if p.warnOfHTTP(c.loginNeeded); !strings.Contains(log.String(), c.want) || c.want == "" && log.Len() > 0 {
			t.Errorf("%s: the log has %q, want %q", c.flags, log.String(), c.want)
		}
	}
}

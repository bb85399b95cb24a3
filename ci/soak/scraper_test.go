package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"millrace/ci/node"
)

const scrapeInterval = 2 * time.Second

var (
	errTurnedAway = errors.New("the login was turned away")
	throttling    = regexp.MustCompile(`(?m)^millrace_throttled_requests_total\{.*\} [1-9]`)
	groupLag      = regexp.MustCompile(`(?m)^millrace_group_lag_records\{`)
)

// A scraper reads nodes' HTTP ports as Prometheus does, on connections that it keeps.
type scraper struct {
	t      *testing.T
	login  node.Login
	client http.Client

	scrapes, withThrottling, withLag atomic.Int64
}

func newScraper(t *testing.T, login node.Login) *scraper {
	return &scraper{t: t, login: login, client: http.Client{Transport: &http.Transport{TLSClientConfig: login.TLS.Clone()}}}
}

// watch scrapes each member until the test ends. A node may be down, but may not forget the login.
func (s *scraper) watch(members []*node.Member) {
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	for _, m := range members {
		addr := m.HTTP()
		running.Go(func() { every(s.t.Context(), scrapeInterval, func() { s.scrape(addr) }) })
	}
}

func (s *scraper) scrape(addr string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), scrapeInterval)
	defer cancel()
	page, err := s.get(ctx, addr, "/metrics")
	if errors.Is(err, errTurnedAway) {
		s.t.Errorf("at %s, scraping %s: %v", time.Now().Format(time.TimeOnly), addr, err)
	}
	if err != nil {
		return
	}
	s.scrapes.Add(1)
	if throttling.MatchString(page) {
		s.withThrottling.Add(1)
	}
	if groupLag.MatchString(page) {
		s.withLag.Add(1)
	}
}

func (s *scraper) mustGet(m *node.Member, path string) (page string) {
	s.t.Helper()
	node.Eventually(s.t, path, 10*time.Second, func(ctx context.Context) (err error) {
		page, err = s.get(ctx, m.HTTP(), path)
		return err
	})
	return page
}

func (s *scraper) get(ctx context.Context, addr, path string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+addr+path, nil)
	if err != nil {
		return "", err
	}
	req.SetBasicAuth(s.login.User, s.login.Password)
	resp, err := s.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	switch resp.StatusCode {
	case http.StatusOK:
		return string(page), err
	case http.StatusUnauthorized:
		return "", errTurnedAway
	}
	return "", fmt.Errorf("%s: %.200s", resp.Status, page)
}

// finish wants to have seen that the quotas and the groups were at work, and returns a summary.
func (s *scraper) finish() string {
	summary := fmt.Sprintf("scrapes: %d, of which %d showed throttling and %d a group's lag", s.scrapes.Load(), s.withThrottling.Load(), s.withLag.Load())
	if s.withThrottling.Load() == 0 || s.withLag.Load() == 0 {
		s.t.Error(summary)
	}
	return summary
}

func every(ctx context.Context, interval time.Duration, work func()) {
	for ticks := time.Tick(interval); ; work() {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

package web_test

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"millrace/netio/secure/testca"
	"millrace/tools/web"
)

func TestAnOpenNodeNeedsNoLogin(t *testing.T) {
	p := start(t).serve(web.Config{}, nil)
	p.want(p.get("/api/session"), http.StatusOK, `{"login_needed":false,"user":""}`)
	p.want(p.get("/api/topics"), http.StatusOK, "hello, stranger")
	p.want(p.scrape("meant", "for a proxy"), http.StatusOK, "hello, stranger")
}

func TestOnlyOperatorsProfileANode(t *testing.T) {
	p := start(t, secured).serve(web.Config{Profiling: true}, nil)
	p.setPassword("ann", "password-of-ann")
	for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/profile", "/debug/pprof/trace"} {
		r := p.get(path)
		p.want(r, http.StatusUnauthorized, "a login is needed")
		r.SetBasicAuth("ann", "password-of-ann")
		p.want(r, http.StatusForbidden, "Describe permission on the cluster")
	}
	p.want(p.login("root", rootPassword), http.StatusOK, "root")
	p.want(p.get("/debug/pprof/goroutine?debug=1"), http.StatusOK, "goroutine profile")
}

func TestASessionLastsFromLoginToLogout(t *testing.T) {
	p := start(t, secured).serve(web.Config{}, nil)
	p.want(p.get("/"), http.StatusOK, "the page")
	p.want(p.get("/readyz"), http.StatusOK, "ready")
	p.want(p.get("/api/session"), http.StatusOK, `{"login_needed":true,"user":""}`)
	for _, path := range []string{"/api/topics", "/api", "//api/topics", "/x/../api/topics", "/%61pi/topics", "/api/login"} {
		if h := p.want(p.get(path), http.StatusUnauthorized, `{"error":"a login is needed"}`); h.Get("WWW-Authenticate") != "" {
			t.Errorf("%s has the browser ask for a password", path)
		}
	}
	p.want(p.login("root", "wrong"), http.StatusUnauthorized, "invalid user name or password")
	p.want(p.login("nobody", "wrong"), http.StatusUnauthorized, "invalid user name or password")

	cookie, err := http.ParseSetCookie(p.want(p.login("root", rootPassword), http.StatusOK, `"user":"root"`).Get("Set-Cookie"))
	if p.must(err); !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Secure {
		t.Errorf("the cookie is %v", cookie)
	}
	p.want(p.get("/api/topics"), http.StatusOK, "hello, root")
	p.want(p.get("/api/session"), http.StatusOK, `{"login_needed":true,"user":"root"}`)

	p.want(p.request(http.MethodPost, "/api/logout", ""), http.StatusOK, `"user":""`)
	kept := p.get("/api/topics")
	kept.AddCookie(cookie)
	p.want(kept, http.StatusUnauthorized, "a login is needed")
}

func TestABrowserStaysLoggedInToTwoNodesOfOneHost(t *testing.T) {
	first := start(t, secured).serve(web.Config{}, nil)
	second := (&port{T: t, node: first.node}).serve(web.Config{}, nil)
	second.client = first.client
	first.want(first.login("root", rootPassword), http.StatusOK, "root")
	second.want(second.login("root", rootPassword), http.StatusOK, "root")
	first.want(first.get("/api/topics"), http.StatusOK, "hello, root")
}

func TestBadLoginsAreToldWhatIsWrong(t *testing.T) {
	p := start(t, secured).serve(web.Config{}, nil)
	for _, body := range []string{"", "user=root&password=x", `{"user": 1}`} {
		p.want(p.request(http.MethodPost, "/api/login", body), http.StatusBadRequest, "a login is JSON")
	}
	p.want(p.login("root", strings.Repeat("x", 20<<10)), http.StatusRequestEntityTooLarge, "too large")
	for header, value := range map[string]string{"Origin": "http://other.example", "Sec-Fetch-Site": "same-site"} {
		r := p.login("root", rootPassword)
		r.Header.Set(header, value)
		p.want(r, http.StatusForbidden, "another site")
	}
}

func TestAScraperIsHashedOnceUntilSomeoneGuesses(t *testing.T) {
	p := start(t, secured).serve(web.Config{}, nil)
	if h := p.want(p.get("/metrics"), http.StatusUnauthorized, "a login is needed"); !strings.HasPrefix(h.Get("WWW-Authenticate"), "Basic") {
		t.Errorf("the headers are %v", h)
	}
	for range 3 {
		p.want(p.scrape("root", rootPassword), http.StatusOK, "hello, root")
	}
	if len(p.logins) != 1 {
		t.Errorf("three scrapes made %d logins", len(p.logins))
	}
	p.want(p.scrape("root", "guess"), http.StatusUnauthorized, "invalid user name or password")
	p.want(p.scrape("root", rootPassword), http.StatusOK, "hello, root")
}

func TestANewPasswordEndsWhatTheOldOneBegan(t *testing.T) {
	p := start(t, secured).serve(web.Config{}, nil)
	p.setPassword("ann", "old")
	p.want(p.scrape("ann", "old"), http.StatusOK, "hello, ann")
	p.want(p.login("ann", "old"), http.StatusOK, "ann")
	p.setPassword("ann", "new")
	p.want(p.get("/api/topics"), http.StatusUnauthorized, "a login is needed")
	p.want(p.scrape("ann", "old"), http.StatusUnauthorized, "invalid")
	p.want(p.scrape("ann", "new"), http.StatusOK, "hello, ann")
}

func TestACertificateIsALogin(t *testing.T) {
	authority := testca.New()
	p := start(t, secured).serve(web.Config{}, &tls.Config{
		Certificates: []tls.Certificate{authority.Issue(testca.Subject{CommonName: "ann", Hosts: []string{"127.0.0.1"}}).TLS()},
		RootCAs:      authority.Pool(), ClientCAs: authority.Pool(), ClientAuth: tls.VerifyClientCertIfGiven,
	})
	p.want(p.get("/api/topics"), http.StatusOK, "hello, CN=ann")
	p.want(p.get("/metrics"), http.StatusOK, "hello, CN=ann")

	p.client.CloseIdleConnections()
	p.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Pool()}}
	p.want(p.get("/api/topics"), http.StatusUnauthorized, "a login is needed")
	if cookie := p.want(p.login("root", rootPassword), http.StatusOK, "root").Get("Set-Cookie"); !strings.Contains(cookie, "; Secure") {
		t.Errorf("the cookie is %s", cookie)
	}
}

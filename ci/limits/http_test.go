package limits

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/bench/dial"
	"millrace/ci/node"
)

var httpRows = []row{
	{page: "http.md", limit: "a 32nd of the limit on open files", try: func(r *rig) {
		conns := each(0, min(max(r.openFiles()/32, 16), 128), func(int) net.Conn { return r.dialHTTP() })
		for _, c := range []net.Conn{conns[len(conns)-1], conns[0]} { // All are in, and the second is now the idlest.
			r.wantStatus(c, healthCheck(nil), http.StatusOK)
		}
		r.wantStatus(r.dialHTTP(), healthCheck(nil), http.StatusOK)
		r.awaitEnd(conns[1], 0, time.Now())
		r.wantStatus(conns[2], healthCheck(nil), http.StatusOK)
	}},
	{page: "http.md", limit: "10 s to send a request", try: func(r *rig) {
		began, slow, idle := time.Now(), r.dialHTTP(), r.dialHTTP()
		r.wantStatus(idle, healthCheck(nil), http.StatusOK)
		_, err := io.WriteString(slow, strings.TrimSuffix(healthCheck(nil), "\r\n"))
		node.Check(r.T, err)
		r.awaitEnd(slow, 10*time.Second, began)
		r.awaitEnd(idle, time.Minute, began)
	}},
	{page: "http.md", limit: "Headers, body", secure: true, try: func(r *rig) {
		r.wantStatus(r.dialHTTP(), sized(16*kib, textSize, healthCheck), http.StatusOK)
		r.wantStatus(r.dialHTTP(), sized(20*kib+1, textSize, healthCheck), http.StatusRequestHeaderFieldsTooLarge)
		padded := func(padding []byte) string {
			return strings.Repeat(" ", len(padding)) + loginForm(r.node.Login.User, r.node.Login.Password)
		}
		r.wantStatus(r.dialHTTP(), loginRequest(sized(16*kib, textSize, padded)), http.StatusOK)
		r.wantStatus(r.dialHTTP(), loginRequest(sized(16*kib+1, textSize, padded)), http.StatusRequestEntityTooLarge)
	}},
	{page: "http.md", limit: "1,024, and 32 for one user", secure: true, try: mostSessions},
	{page: "tls.md", limit: "100 connections a second", secure: true, try: func(r *rig) {
		began := time.Now()
		for range 1 + 100 { // The port may be waiting for the first.
			r.wantStatus(r.dialHTTP(), healthCheck(nil), http.StatusOK)
		}
		if took := time.Since(began); took < time.Second {
			r.Errorf("one more than the limit took %v", took)
		}
	}},
	{page: "tls.md", limit: "`login.timeout.ms` and 64 KiB", secure: true, try: func(r *rig) {
		config := r.node.Login.TLS.Clone()
		config.NextProtos = each(0, 248, func(i int) string { return named(i) + text(247) }) // With the rest, over 63 KiB.
		c, err := (&tls.Dialer{Config: config}).DialContext(node.Context(r.T), "tcp", r.node.Addr)
		node.Check(r.T, err)
		defer c.Close()
		r.wantAPIVersions(c)
		config.NextProtos = each(0, 250, func(i int) string { return named(i) + text(247) })
		if c, err = (&tls.Dialer{Config: config}).DialContext(node.Context(r.T), "tcp", r.node.Addr); err == nil {
			defer c.Close()
			node.Check(r.T, c.SetDeadline(time.Now().Add(node.Patience)))
			_, err = c.Read(make([]byte, 1))
		}
		r.wantClosed(err, "handshake exceeds 65536 bytes")
	}},
}

// wantAPIVersions shows that the node has finished its side of a handshake.
func (r *rig) wantAPIVersions(c net.Conn) {
	node.Check(r.T, c.SetDeadline(time.Now().Add(node.Patience)))
	_, err := c.Write(dial.Encode(new(kmsg.ApiVersionsRequest)))
	node.Check(r.T, err)
	_, err = c.Read(make([]byte, 1))
	node.Check(r.T, err)
}

func mostSessions(r *rig) {
	const password, perUser, users = "a long enough password", 32, 1024 / 32
	altered, err := kadm.NewClient(r.node.Client()).AlterUserSCRAMs(node.Context(r.T), nil, each(0, users+1, func(i int) kadm.UpsertSCRAM {
		return kadm.UpsertSCRAM{User: named(i), Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}
	}))
	node.Check(r.T, cmp.Or(err, altered.Error()))
	c := r.dialHTTP()
	var cookies []*http.Cookie
	logIn := func(user int) {
		set, _ := r.wantStatus(c, loginRequest(loginForm(named(user), password)), http.StatusOK)
		cookies = append(cookies, set[0])
	}
	wantOldest := func(oldest int) {
		r.Helper()
		for i, cookie := range cookies {
			_, body := r.wantStatus(c, getRequest("/api/session", "Cookie: "+cookie.Name+"="+cookie.Value), http.StatusOK)
			if ended := bytes.Contains(body, []byte(`"user":""`)); ended != (i < oldest) {
				r.Fatalf("session %d of %d gives %s", i, len(cookies), body)
			}
		}
	}
	for range perUser {
		logIn(0)
	}
	wantOldest(0)
	logIn(0)
	wantOldest(1)
	for i := perUser; i < users*perUser; i++ {
		logIn(i / perUser)
	}
	wantOldest(1)
	logIn(users)
	wantOldest(2)
}

// openFiles is the limit that the node inherits.
func (r *rig) openFiles() int {
	var files syscall.Rlimit
	node.Check(r.T, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	return int(min(files.Max, 1<<30))
}

var consoleLine = regexp.MustCompile(`(?m)^\s*console:\s+(\S+)`)

func (r *rig) dialHTTP() net.Conn {
	site, err := url.Parse(consoleLine.FindStringSubmatch(r.node.Output())[1])
	node.Check(r.T, err)
	dialer := new(net.Dialer).DialContext
	if site.Scheme == "https" {
		dialer = (&tls.Dialer{Config: r.node.Login.TLS}).DialContext
	}
	c, err := dialer(node.Context(r.T), "tcp", site.Host)
	node.Check(r.T, err)
	r.Cleanup(func() { _ = c.Close() })
	return c
}

// wantStatus sends a request's very bytes.
func (r *rig) wantStatus(c net.Conn, request string, status int) (_ []*http.Cookie, body []byte) {
	r.Helper()
	node.Check(r.T, c.SetDeadline(time.Now().Add(node.Patience)))
	_, err := io.WriteString(c, request)
	node.Check(r.T, err)
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	node.Check(r.T, err)
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); resp.StatusCode != status || err != nil && status == http.StatusOK {
		r.Fatalf("got %s, %v, want %d: %.200s", resp.Status, err, status, body)
	}
	return resp.Cookies(), body
}

// awaitEnd gives the node half a minute more than its patience, which is less than it has for an idle connection.
func (r *rig) awaitEnd(c net.Conn, patience time.Duration, began time.Time) {
	r.Helper()
	node.Check(r.T, c.SetDeadline(began.Add(patience+30*time.Second)))
	if _, err := io.ReadAll(c); errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) < patience {
		r.Errorf("after %v, and not %v, reading gave %v", time.Since(began), patience, err)
	}
}

// page asks the console of an open node.
func page[P any](r *rig, path string) (answer P) {
	r.Helper()
	c := r.dialHTTP()
	defer c.Close()
	_, body := r.wantStatus(c, getRequest("/api/"+path, "Accept: application/json"), http.StatusOK)
	node.Check(r.T, json.Unmarshal(body, &answer))
	return answer
}

func getRequest(path, header string) string {
	return fmt.Sprintf("GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", path, header)
}

func healthCheck(padding []byte) string {
	return getRequest("/healthz", "Padding: "+text(len(padding)))
}

func loginForm(user, password string) string {
	return fmt.Sprintf(`{"user": %q, "password": %q}`, user, password)
}

func loginRequest(form string) string {
	return fmt.Sprintf("POST /api/login HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(form), form)
}

func textSize(s string) int { return len(s) }

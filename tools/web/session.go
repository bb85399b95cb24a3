package web

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"
)

const sessionLifetime = 12 * time.Hour

type sessionView struct {
	LoginNeeded bool   `json:"login_needed"`
	User        string `json:"user"`
}

// cookieName holds the port, since a browser sends a host's cookies to all its ports, and
// several nodes may share a host.
func cookieName(r *http.Request) string { return "millrace_session" + (&url.URL{Host: r.Host}).Port() }

func sessionOf(r *http.Request) string {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func setSession(w http.ResponseWriter, r *http.Request, token string, maxAge time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: token, Path: "/", MaxAge: int(maxAge.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil,
	})
}

func (g *gate) logIn(w http.ResponseWriter, r *http.Request) {
	var form struct {
		User     string `json:"user"`
		Password string `json:"password"`
	}
	switch err := json.NewDecoder(r.Body).Decode(&form); {
	case errors.As(err, new(*http.MaxBytesError)):
		fail(w, r, http.StatusRequestEntityTooLarge, "the request is too large for a login")
		return
	case err != nil: // Its text may quote the password.
		fail(w, r, http.StatusBadRequest, `a login is JSON, as in {"user": "alice", "password": "..."}`)
		return
	}
	v, err := g.node.LogIn(r.Context(), form.User, form.Password, addressOf(r))
	if err != nil {
		refuse(w, r, err)
		return
	}
	token := rand.Text()
	g.sessions.drop(sessionOf(r))
	g.sessions.add(token, pass{visitor: v})
	setSession(w, r, token, sessionLifetime)
	answer(w, http.StatusOK, sessionView{g.node.LoginNeeded(addressOf(r)), v.User()})
}

func (g *gate) logOut(w http.ResponseWriter, r *http.Request) {
	g.sessions.drop(sessionOf(r))
	setSession(w, r, "", -time.Second)
	answer(w, http.StatusOK, sessionView{LoginNeeded: g.node.LoginNeeded(addressOf(r))})
}

func (g *gate) describeSession(w http.ResponseWriter, r *http.Request) {
	c := callerOf(r)
	if c.err != nil && !wantsLogin(c.err) {
		Refuse(w, r)
		return
	}
	answer(w, http.StatusOK, sessionView{g.node.LoginNeeded(addressOf(r)), c.visitor.User()})
}

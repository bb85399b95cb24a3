package auth

import "strings"

// plainState is what waits for Hash.
type plainState struct {
	password string
	locks    [2]lock
}

// parsePlain reads RFC 4616's one message: [authzid] NUL name NUL password.
func parsePlain(message string) (authzid, name, password string, err error) {
	fields := strings.SplitN(message, "\x00", 4)
	switch {
	case len(fields) != 3:
		return "", "", "", malformed("PLAIN needs three fields")
	case fields[1] == "":
		return "", "", "", malformed("no user name")
	case fields[2] == "":
		return "", "", "", malformed("no password")
	}
	// The name outlives the login, and must not keep the password in memory.
	return fields[0], strings.Clone(fields[1]), fields[2], nil
}

func (e *Exchange) takePassword(users Users, message string) Progress {
	authzid, name, password, err := parsePlain(message)
	if err != nil {
		return e.decide(err)
	}
	e.plain = plainState{password, e.identify(users, name)}
	if authzid != "" && authzid != name {
		return e.decide(ErrImpersonation)
	}
	return Unhashed
}

// Hash decides an exchange that is Unhashed. It takes milliseconds, and may run on any
// goroutine. Either of the user's credentials will do, and every failure has tried two.
func (e *Exchange) Hash() {
	for _, l := range e.plain.locks {
		if l.opensWithPassword(e.plain.password) {
			e.Result.Credential = l.mechanism
			e.decide(nil)
			return
		}
	}
	e.decide(e.mismatch(e.Result.Exists))
}

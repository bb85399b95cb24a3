package serve

import (
	"os"
	"strings"
	"unicode"

	"millrace/tools/cli/acl"
	"millrace/tools/cli/password"
)

// passwordVariable is the only source of the password: a flag would show in the list of
// processes, and the file is often shared.
const passwordVariable = "MILLRACE_SUPERUSER_PASSWORD"

func (p *plan) planSuperuser(vs values) error {
	v, ok := vs.one("superuser")
	if !ok {
		return nil
	}
	name := strings.TrimPrefix(v.text, "User:")
	switch { // The text is never quoted, in case it holds a password.
	case name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl):
		return v.errorf("the name is empty, or has a control character or a space at an end")
	case strings.Contains(name, ":"):
		return v.errorf("give only the name; the password goes in %s", passwordVariable)
	case strings.Contains(name, ";"):
		return v.errorf(`give one name; "millrace acl superusers --add" makes more`)
	}
	if err := acl.CheckUnreserved(name); err != nil {
		return v.errorf("%w", err)
	}
	p.node.Superuser.Name = name
	return nil
}

func (p *plan) readSuperuserPassword() (err error) {
	if p.node.Superuser.Name != "" {
		p.node.Superuser.Password, err = password.FromVariable(passwordVariable)
	} else if os.Getenv(passwordVariable) != "" {
		p.node.Logger.Warn("ignoring " + passwordVariable + ", since no --superuser is named")
	}
	return err
}

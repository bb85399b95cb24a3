package serve

import (
	"strings"
	"unicode"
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
	p.node.Superuser.Name = name
	return nil
}

package auth

import (
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Mapping turns a certificate's subject into a user's name, by the first rule of
// ssl.principal.mapping.rules that matches all of it (KIP-371). Any goroutine may use it.
type Mapping []mappingRule

type mappingRule struct {
	pattern, whole *regexp.Regexp // Nil for DEFAULT, which keeps the subject.
	template       string
	letterCase     string // "L", "U" or neither.
}

// nextRule is DEFAULT or RULE:pattern/replacement/[LU], up to a comma. A backslash
// escapes a slash.
var nextRule = regexp.MustCompile(`^(?:DEFAULT|(RULE):((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,[\s,]*|$)`)

// ParseMapping reads the setting. Patterns are RE2, which lacks Java's lookaround and
// back references; a rule that uses those is refused.
func ParseMapping(rules string) (m Mapping, err error) {
	if rules = strings.TrimSpace(rules); rules == "" {
		rules = "DEFAULT"
	}
	for rules != "" {
		match := nextRule.FindStringSubmatch(rules)
		if match == nil {
			return nil, fmt.Errorf("%.80q is neither DEFAULT nor RULE:pattern/replacement/ with L, U or nothing after it", rules)
		}
		var rule mappingRule
		if match[1] != "" {
			if rule, err = compileRule(match[2], match[3], match[4]); err != nil {
				return nil, err
			}
		}
		m, rules = append(m, rule), rules[len(match[0]):]
	}
	return m, nil
}

func compileRule(pattern, replacement, letterCase string) (r mappingRule, err error) {
	if r.pattern, err = regexp.Compile(pattern); err != nil {
		return r, err
	}
	if r.whole, err = regexp.Compile(`^(?:` + pattern + `)$`); err != nil {
		return r, err
	}
	r.letterCase = letterCase
	r.template = replacementPart.ReplaceAllStringFunc(replacement, r.translate)
	return r, nil
}

// replacementPart is whatever is not plain text in a Java replacement.
var replacementPart = regexp.MustCompile(`\\.|\$\{\w+\}|\$\d*`)

// translate puts one such part in Go's terms. A group's number is the longest run of
// digits that names one, and a reference to no group is plain text.
func (r *mappingRule) translate(part string) string {
	if strings.HasPrefix(part, "${") && r.pattern.SubexpIndex(part[2:len(part)-1]) >= 0 {
		return part
	}
	for end := len(part); end > 1 && part[0] == '$'; end-- {
		if group, err := strconv.Atoi(part[1:end]); err == nil && group <= r.pattern.NumSubexp() {
			return fmt.Sprintf("${%d}%s", group, part[end:])
		}
	}
	return strings.ReplaceAll(strings.TrimPrefix(part, `\`), "$", "$$")
}

// Why a certificate names no user.
var (
	ErrNoRule    = errors.New("no rule of ssl.principal.mapping.rules matches the certificate's subject")
	ErrEmptyName = errors.New("the certificate's subject gives an empty user name")
)

// UserOf returns the name of a certificate's holder.
func (m Mapping) UserOf(cert *x509.Certificate) (string, error) {
	subject, err := Subject(cert.RawSubject)
	if err != nil {
		return "", err
	}
	user, err := m.user(subject)
	if err != nil {
		return "", fmt.Errorf("%w: %.200q", err, subject)
	}
	return user, nil
}

func (m Mapping) user(subject string) (string, error) {
	for _, r := range m {
		if r.whole != nil && !r.whole.MatchString(subject) {
			continue
		}
		if name := r.apply(subject); name != "" {
			return name, nil
		}
		return "", ErrEmptyName
	}
	return "", ErrNoRule
}

func (r *mappingRule) apply(subject string) string {
	if r.pattern == nil {
		return subject
	}
	name := r.pattern.ReplaceAllString(subject, r.template)
	switch r.letterCase {
	case "L":
		return strings.ToLower(name)
	case "U":
		return strings.ToUpper(name)
	}
	return name
}

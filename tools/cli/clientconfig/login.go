package clientconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	// jaasEntry captures the module and its options.
	jaasEntry  = regexp.MustCompile(`(?s)^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)\b(.*);$`)
	jaasOption = regexp.MustCompile(`^\s*([\w.]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s"';=]+)`)
	jaasEscape = regexp.MustCompile(`\\([0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

const jaasShape = `expected one entry, such as org.apache.kafka.common.security.scram.ScramLoginModule required username="NAME" password="PASSWORD"; ` +
	`with its semicolon, and with a backslash at the very end of each line but the last`

// JAASLine is the line of a properties file with which Java's clients log in by SCRAM.
func JAASLine(user, password string) string {
	return fmt.Sprintf(`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="%s" password="%s";`,
		escapeOption(user), escapeOption(password))
}

// escapeOption escapes for the entry, and again for the file, which Java reads as Latin-1.
func escapeOption(text string) string {
	var escaped []byte
	for _, r := range strings.NewReplacer(`\`, `\\\\`, `"`, `\\"`).Replace(text) {
		if r >= 0x7f && r <= 0xffff {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return string(escaped)
}

func (c *Config) readLogin() error {
	c.User, c.Password = c.value("sasl.username"), c.value("sasl.password")
	jaas := c.settings["sasl.jaas.config"]
	if jaas.value == "" {
		return nil
	}
	entry := jaasEntry.FindStringSubmatch(jaas.value)
	switch {
	case entry == nil:
		return jaas.errorf(jaasShape)
	case strings.HasSuffix(entry[1], ".PlainLoginModule"):
		c.Mechanism = cmp.Or(c.Mechanism, "plain")
	case !strings.HasSuffix(entry[1], ".ScramLoginModule"):
		return jaas.errorf("the supported modules are PlainLoginModule and ScramLoginModule")
	}
	return c.readOptions(jaas, entry[2])
}

func (c *Config) readOptions(jaas setting, rest string) error {
	fields := map[string]*string{"username": &c.User, "password": &c.Password}
	for strings.TrimSpace(rest) != "" {
		option := jaasOption.FindStringSubmatch(rest)
		if option == nil {
			return jaas.errorf(jaasShape)
		}
		field, value := fields[option[1]], unquote(option[2])
		if field == nil {
			return jaas.errorf("the supported options are username and password")
		}
		if *field != "" && *field != value {
			return jaas.errorf("the file gives two different values of %s; keep one", option[1])
		}
		*field, rest = value, rest[len(option[0]):]
	}
	return nil
}

// unquote follows Java's StreamTokenizer, with which Kafka reads the entry.
func unquote(word string) string {
	if word[0] != '"' && word[0] != '\'' {
		return word
	}
	return jaasEscape.ReplaceAllStringFunc(word[1:len(word)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}

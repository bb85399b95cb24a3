package dial

import (
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

var (
	flagMention     = regexp.MustCompile(`(^|\s)--(brokers|command-config|tls[a-z-]*|user|mechanism|password-file)\b`)
	variableMention = regexp.MustCompile(`\bMILLRACE_(TLS|USER|PASSWORD)\b`)
)

// DeclareSide is Declare for one of a command's two clusters: --SIDE, --SIDE-user and so on.
// The plain variables do not count, so one side is never sent the other's password.
func (f *Flags) DeclareSide(set *pflag.FlagSet, side string) {
	f.set, f.side = set, side
	set.StringSliceVar(&f.brokers, side, nil, "`HOST:PORT,...` of any brokers of the "+side+"; also "+f.variable("brokers"))
	if list := os.Getenv(f.variable("brokers")); list != "" {
		f.brokers = strings.Split(list, ",")
	}
	f.declare(&f.configPath, configFlag, "", "read the "+side+"'s brokers, TLS and login from this client.properties `FILE`")
	f.tls = toggle(os.Getenv(f.variable("tls")))
	set.VarPF(&f.tls, f.flag("tls"), "", "connect to the "+side+" with TLS; also "+f.variable("tls")).NoOptDefVal = "true"
	f.declare(&f.ca, "tls-ca", "", "connect with TLS, and trust only the authorities in this PEM `FILE`")
	f.declare(&f.cert, "tls-client-cert", "", "show the "+side+" the certificate in this PEM `FILE`")
	f.declare(&f.key, "tls-client-key", "", "the PEM `FILE` with that certificate's key")
	f.declare(&f.serverName, "tls-server-name", "", "expect `NAME` in the "+side+"'s certificates")
	f.declare(&f.user, "user", "", "log in to the "+side+" as `NAME`")
	f.declare(&f.mechanism, "mechanism", "", "log in by `MECHANISM`: scram-sha-512 (the default), scram-sha-256 or plain")
	f.declare(&f.passwordFile, "password-file", "", "read the password from `FILE`, not from "+f.variable("password")+" or a prompt")
}

// Respell makes a message of this package name the side's flags and variables.
func (f *Flags) Respell(message string) string {
	message = flagMention.ReplaceAllStringFunc(message, func(mention string) string {
		space, name, _ := strings.Cut(mention, "--")
		return space + "--" + f.flag(name)
	})
	return variableMention.ReplaceAllStringFunc(message, func(mention string) string {
		return f.variable(strings.TrimPrefix(mention, "MILLRACE_"))
	})
}

func (f *Flags) flag(name string) string {
	switch {
	case f.side == "":
		return name
	case name == "brokers":
		return f.side
	case name == configFlag:
		return f.side + "-config"
	}
	return f.side + "-" + name
}

func (f *Flags) variable(name string) string {
	return "MILLRACE_" + strings.ToUpper(strings.ReplaceAll(f.flag(name), "-", "_"))
}

func (f *Flags) where() string {
	if f.side == "" {
		return ""
	}
	return " at the " + f.side
}

package serve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// An option is at once a flag, a MILLRACE_* variable and a key of the file.
type option struct {
	name     string
	fallback string
	shape    shape
	usage    string
}

type shape int

const (
	single shape = iota
	toggle
	list  // The strongest source gives the whole list.
	pairs // KEY=VALUE: the strongest source wins key by key.
)

var options = []option{
	{"data-dir", "./data", list, "`DIR` that holds the logs; repeat for more disks"},
	{"listen", defaultListener, list, "`[SCHEME://]HOST:PORT` for Kafka clients; SCHEME is plaintext, ssl, sasl_plaintext or sasl_ssl; repeatable"},
	{"advertise", "", list, "`[LISTENER=]HOST:PORT` that clients are told to use (default: the listener's address)"},
	{"http", "127.0.0.1:9640", single, "`[https://]HOST:PORT` for health checks, /metrics and the console"},
	{"http-host", "", list, "`NAME` by which browsers and scrapers may reach the HTTP port, besides addresses, localhost and this node's own names; repeatable"},
	{"http-client-auth", "", single, "`MODE` of client certificates on the HTTP port: required, requested or none (default none)"},
	{"pprof", "false", toggle, "serve /debug/pprof on the HTTP port"},
	{"tls-cert", "", single, "PEM `FILE` with this node's certificate, then its chain; reloaded when it changes"},
	{"tls-key", "", single, "PEM `FILE` with that certificate's key"},
	{"tls-client-ca", "", single, "PEM `FILE` with the authorities of clients' certificates, which ssl:// listeners then require"},
	{"tls-client-auth", "", single, "`MODE` of client certificates on ssl:// and sasl_ssl:// listeners: required, requested or none"},
	{"superuser", "", single, "make `NAME` a superuser, with the password in " + passwordVariable + ", and turn ACLs on"},
	{"audit-log", "", single, "`FILE` for logins, denials and changes, as JSON lines (default: with the log)"},
	{"audit-log-size", "256MiB", single, "`SIZE` of the audit log and its three older parts together"},
	{"io", "auto", single, "IO `BACKEND`: auto, uring or portable"},
	{"shards", "", single, "run `N` event loops (default: half the usable CPUs, at most 16 and one per 256 MiB)"},
	{"cpus", "", single, "pin the shards to this `LIST` of CPUs, such as 0-3,8"},
	{"memory", "", single, "`SIZE` of buffers and caches (default: a quarter of memory, at most 4 GiB)"},
	{"node-id", "1", single, "this node's `ID`; required with --voters or --join"},
	{"peer-listen", "", single, "`[ssl://]HOST:PORT` for the other nodes of a cluster: replication and Raft"},
	{"peer-advertise", "", single, "`HOST:PORT` that the other nodes dial (default: the entry in --voters, or the listener's address)"},
	{"voters", "", list, "`ID@HOST:PORT,...` of the cluster's founders, the same on each (default: this node)"},
	{"join", "", single, "join the running cluster that has a peer listener at `HOST:PORT`"},
	{"cluster-secret-file", "", single, "`FILE` with the secret that the nodes share; required unless the peer listener is on loopback"},
	{"peer-ca", "", single, "PEM `FILE` with the authorities of the nodes' certificates (default: --tls-client-ca)"},
	{"peer-cert", "", single, "PEM `FILE` with the certificate shown to other nodes (default: --tls-cert)"},
	{"peer-key", "", single, "PEM `FILE` with that certificate's key"},
	{"peer-allow-plaintext", "false", toggle, "with ssl:// peers, also talk with nodes that have no TLS yet"},
	{"set", "", pairs, "broker setting as `KEY=VALUE`, such as num.partitions=4; repeatable"},
	{"log-level", "info", single, "`LEVEL` of logging: debug, info, warn or error; audit lines are always written"},
	{"config", "", single, "YAML `FILE` with these flags as keys"},
}

func (o option) variable() string {
	return "MILLRACE_" + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

func declareFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	for _, o := range options {
		switch o.shape {
		case single:
			flags.String(o.name, o.fallback, o.usage)
		case toggle:
			flags.Bool(o.name, false, o.usage)
		case list, pairs:
			flags.StringArray(o.name, strings.Fields(o.fallback), o.usage)
		}
	}
}

// A value is an option's text as it was typed, and where.
type value struct {
	text   string
	origin string
}

const defaultOrigin = "the default --"

func (v value) isDefault() bool { return strings.HasPrefix(v.origin, defaultOrigin) }

// errorf makes an error that starts with the place where v was typed.
func (v value) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.origin, fmt.Errorf(format, args...))
}

// values holds what one source, or all together, said of each option.
type values map[string][]value

// one returns the value of an option that is not a list, if it has one.
func (vs values) one(name string) (value, bool) {
	if len(vs[name]) == 0 {
		return value{}, false
	}
	return vs[name][0], true
}

// gather merges the flags, the environment, the file and the defaults, in that
// order of precedence. Pairs are listed weakest first.
func gather(flags *pflag.FlagSet, getenv func(string) string) (values, error) {
	typed := overlay(fromEnvironment(getenv), fromFlags(flags))
	merged := defaults()
	if path, ok := typed.one("config"); ok {
		file, err := readFile(path)
		if err != nil {
			return nil, err
		}
		merged = overlay(merged, file)
	}
	return overlay(merged, typed), nil
}

// overlay lays strong over weak, in place.
func overlay(weak, strong values) values {
	for _, o := range options {
		if o.shape == pairs {
			weak[o.name] = append(weak[o.name], strong[o.name]...)
		} else if len(strong[o.name]) > 0 {
			weak[o.name] = strong[o.name]
		}
	}
	return weak
}

func defaults() values {
	vs := values{}
	for _, o := range options {
		if o.fallback != "" {
			vs[o.name] = []value{{o.fallback, defaultOrigin + o.name}}
		}
	}
	return vs
}

func fromFlags(flags *pflag.FlagSet) values {
	vs := values{}
	flags.Visit(func(f *pflag.Flag) {
		texts := []string{f.Value.String()}
		if repeated, ok := f.Value.(pflag.SliceValue); ok {
			texts = repeated.GetSlice()
		}
		for _, text := range texts {
			vs[f.Name] = append(vs[f.Name], value{text, "--" + f.Name})
		}
	})
	return vs
}

func fromEnvironment(getenv func(string) string) values {
	vs := values{}
	for _, o := range options {
		for _, text := range o.split(strings.TrimSpace(getenv(o.variable()))) {
			vs[o.name] = append(vs[o.name], value{strings.TrimSpace(text), o.variable()})
		}
	}
	return vs
}

// split cuts a variable's text into values. Among pairs, a comma that no new
// KEY= follows belongs to the value, as in "a=compact,delete,b=1".
func (o option) split(text string) []string {
	if text == "" {
		return nil
	}
	if o.shape != list && o.shape != pairs {
		return []string{text}
	}
	parts := strings.Split(text, ",")
	for i := len(parts) - 1; i > 0 && o.shape == pairs; i-- {
		if !strings.Contains(parts[i], "=") {
			parts = slices.Replace(parts, i-1, i+1, parts[i-1]+","+parts[i])
		}
	}
	return parts
}

// misspeltVariable reports the variable that an entry of the environment was
// meant to be. Other MILLRACE_* names are no error: Kubernetes makes up its own.
func misspeltVariable(entry string) (name, meant string) {
	name, _, _ = strings.Cut(entry, "=")
	squash := strings.NewReplacer("_", "", "-", "", "S", "")
	for _, o := range options {
		if name != o.variable() && squash.Replace(strings.ToUpper(name)) == squash.Replace(o.variable()) {
			return name, o.variable()
		}
	}
	return name, ""
}

package serve

import (
	"cmp"
	"crypto/tls"
	"io"
	"log/slog"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"millrace/broker"
	"millrace/coordinator/settings"
	"millrace/tools/cli/machine"
)

// A plan is everything that the options decide, checked.
type plan struct {
	node      broker.Config
	http      netip.AddrPort
	httpHosts []string
	https     func() *tls.Config // Nil for plain HTTP.
	keys      keyring
	audit     auditPlan
	pprof     bool
	io        string
	logLevel  slog.Level
	fitted    settings.Values // The defaults that were lowered for lack of memory.
}

func newPlan(vs values, have machine.Resources) (*plan, error) {
	var p plan
	var errs [12]error
	p.node.DataDirs, errs[0] = parseDataDirs(vs["data-dir"])
	p.node.Listeners, errs[1] = parseListeners(vs["listen"], vs["advertise"])
	p.http, errs[2] = parsePort(vs["http"][0], httpSchemes)
	p.pprof, errs[3] = parseToggle(vs["pprof"][0])
	p.io, errs[4] = parseWord(vs["io"][0], "auto", "uring", "portable")
	errs[5] = p.size(vs, have)
	p.node.NodeID, errs[6] = parseNumber(vs["node-id"][0], 0, math.MaxInt32)
	p.node.Settings, errs[7] = parseSettings(vs["set"])
	p.logLevel, errs[8] = parseLogLevel(vs["log-level"][0])
	p.audit, errs[9] = parseAudit(vs)
	errs[10] = p.planSuperuser(vs)
	p.httpHosts, errs[11] = parseHTTPHosts(vs["http-host"])
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	p.fit(have.Memory)
	if err := p.planPeers(vs); err != nil {
		return nil, err
	}
	return &p, p.planTLS(vs)
}

func (p *plan) logFormat(w io.Writer) slog.Handler {
	return slog.NewTextHandler(w, &slog.HandlerOptions{Level: p.logLevel})
}

func parseDataDirs(vs []value) ([]string, error) {
	var dirs []string
	for _, v := range vs {
		if v.text == "" {
			return nil, v.errorf("the path is empty")
		}
		dir, err := absolute(v.text)
		if err != nil {
			return nil, v.errorf("%w", err)
		}
		if slices.Contains(dirs, dir) {
			return nil, v.errorf("%q is given twice", dir)
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func absolute(path string) (string, error) {
	path, err := expandHome(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// expandHome expands ~/, which no shell has done in a file or after "=".
func expandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}

// parseSettings checks each pair alone first, to say where a bad one was typed.
func parseSettings(vs []value) (settings.Static, error) {
	given := map[string]string{}
	for _, v := range vs {
		key, text, found := strings.Cut(v.text, "=")
		if !found {
			return settings.Static{}, v.errorf("%q is not KEY=VALUE, such as num.partitions=4", v.text)
		}
		key, text = strings.TrimSpace(key), strings.TrimSpace(text)
		if _, err := settings.ParseStatic(map[string]string{key: text}); err != nil {
			return settings.Static{}, v.errorf("%w", err)
		}
		given[key] = text
	}
	return settings.ParseStatic(given)
}

func parseNumber(v value, least, most int32) (int32, error) {
	n, err := strconv.ParseInt(v.text, 10, 32)
	if err != nil || int32(n) < least || int32(n) > most {
		return 0, v.errorf("%q is not a whole number from %d to %d", v.text, least, most)
	}
	return int32(n), nil
}

func parseWord(v value, words ...string) (string, error) {
	word := strings.ToLower(v.text)
	if !slices.Contains(words, word) {
		return "", v.errorf("%q is not one of %s", v.text, strings.Join(words, ", "))
	}
	return word, nil
}

func parseToggle(v value) (bool, error) {
	on, off := []string{"true", "yes", "on", "1"}, []string{"false", "no", "off", "0"}
	word, err := parseWord(v, slices.Concat(on, off)...)
	return slices.Contains(on, word), err
}

func parseLogLevel(v value) (slog.Level, error) {
	var level slog.Level
	word, err := parseWord(v, "debug", "info", "warn", "warning", "error")
	if err != nil {
		return level, err
	}
	err = level.UnmarshalText([]byte(strings.TrimSuffix(word, "ing")))
	return level, err
}

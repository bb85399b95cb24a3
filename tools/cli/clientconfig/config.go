package clientconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Config is what a file says about reaching a cluster. Empty fields were not given.
type Config struct {
	Brokers  []string
	ClientID string
	// Protocol is plaintext, ssl, sasl_plaintext or sasl_ssl.
	Protocol string
	// Mechanism is plain, scram-sha-256 or scram-sha-512.
	Mechanism      string
	User, Password string
	// Unused holds the keys that do not bear on connecting, such as acks.
	Unused []string

	settings map[string]setting // By Java's key, where there is one.
}

var (
	protocols  = []string{"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"}
	mechanisms = []string{"plain", "scram-sha-256", "scram-sha-512"}
)

var supported = []string{
	"bootstrap.servers", "client.id", "security.protocol",
	"sasl.mechanism", "sasl.jaas.config", "sasl.username", "sasl.password",
	"ssl.truststore.location", "ssl.truststore.password", "ssl.truststore.type", "ssl.truststore.certificates",
	"ssl.keystore.location", "ssl.keystore.password", "ssl.keystore.type", "ssl.keystore.certificate.chain", "ssl.keystore.key",
	"ssl.certificate.location", "ssl.key.location", "ssl.key.password",
	"ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification", "ssl.protocol", "ssl.enabled.protocols",
}

// javaKeys translates librdkafka's.
var javaKeys = map[string]string{
	"metadata.broker.list": "bootstrap.servers",
	"sasl.mechanisms":      "sasl.mechanism",
	"ssl.ca.location":      "ssl.truststore.location",
	"ssl.ca.pem":           "ssl.truststore.certificates",
	"ssl.certificate.pem":  "ssl.keystore.certificate.chain",
	"ssl.key.pem":          "ssl.keystore.key",
}

var (
	securityKey = regexp.MustCompile(`^((producer|consumer|admin)\.)?((enable\.)?(ssl|sasl|security)[._-]|config\.providers$)`)
	// misspelt matches the keys without which a client would go elsewhere, or in plaintext.
	misspelt = regexp.MustCompile(`^(boo?t?strap[._-]?[a-z]*|se[a-z]*[._-]?proto[a-z]*)$`)
	// keyShape is what may be printed. A stray line may be part of a password.
	keyShape = regexp.MustCompile(`^([a-z]+([._-][a-z0-9]+)+|acks|retries|debug)$`)
)

// Read checks the whole file, but opens none that it names.
func Read(path string) (*Config, error) {
	all, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	c := &Config{settings: map[string]setting{}}
	for _, s := range all {
		if err := c.add(s); err != nil {
			return nil, err
		}
	}
	if len(c.settings) == 0 && len(all) > len(c.Unused) {
		return nil, fmt.Errorf("%s has no line such as bootstrap.servers=HOST:PORT, so it is no properties file", path)
	}
	if servers := c.value("bootstrap.servers"); servers != "" {
		c.Brokers = strings.Split(servers, ",")
	}
	c.ClientID = c.value("client.id")
	if c.Protocol, err = c.choice("security.protocol", protocols); err != nil {
		return nil, err
	}
	if c.Mechanism, err = c.choice("sasl.mechanism", mechanisms); err != nil {
		return nil, err
	}
	return c, cmp.Or(c.readLogin(), c.checkTLS(), c.checkProtocol(all))
}

// add lets the last of two equal keys win, as Kafka's clients do.
func (c *Config) add(s setting) error {
	key := cmp.Or(javaKeys[s.key], s.key)
	switch {
	case slices.Contains(supported, key):
		c.settings[key] = s
	case s.value == "":
	case securityKey.MatchString(key):
		return s.errorf("this security setting is not supported, and so cannot be honoured; remove it if the cluster can be reached without")
	case misspelt.MatchString(key):
		return s.errorf("unknown key; did you mean bootstrap.servers or security.protocol?")
	case keyShape.MatchString(key):
		c.Unused = append(c.Unused, key)
	}
	return nil
}

func (c *Config) value(key string) string { return c.settings[key].value }

// choice does not quote a wrong value, into which the next line may have run.
func (c *Config) choice(key string, choices []string) (string, error) {
	value := strings.ToLower(c.value(key))
	if value != "" && !slices.Contains(choices, value) {
		return "", c.settings[key].errorf("the supported values are %s, without quotes", strings.ToUpper(strings.Join(choices, ", ")))
	}
	return value, nil
}

// checkProtocol refuses security settings that Kafka's clients would pass over, to connect in plaintext.
func (c *Config) checkProtocol(all []setting) error {
	if c.Protocol != "" {
		return nil
	}
	for _, s := range all {
		if securityKey.MatchString(s.key) && s.value != "" {
			return s.errorf("it has no effect without security.protocol; add that, as SSL, SASL_SSL or SASL_PLAINTEXT")
		}
	}
	return nil
}

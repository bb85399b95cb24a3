package node

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// JavaProperties writes the login, and further lines of "key=value", for Kafka's Java client and tools.
func (l Login) JavaProperties(t *testing.T, lines ...string) (path string) {
	if l.TLS != nil {
		lines = append(lines, "ssl.truststore.type=PEM", "ssl.truststore.location="+l.CAFile)
	}
	if l.CertFile != "" {
		lines = append(lines, "ssl.keystore.type=PEM", "ssl.keystore.location="+joinFiles(t, l.KeyFile, l.CertFile))
	}
	if l.Mechanism != "" {
		module := "scram.ScramLoginModule"
		if l.Mechanism == Plain {
			module = "plain.PlainLoginModule"
		}
		lines = append(lines, fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password=%q;", module, l.User, l.Password))
	}
	return l.properties(t, lines)
}

// RdkafkaProperties writes the login for librdkafka.
func (l Login) RdkafkaProperties(t *testing.T) (path string) {
	var lines []string
	if l.TLS != nil {
		lines = append(lines, "ssl.ca.location="+l.CAFile)
	}
	if l.CertFile != "" {
		lines = append(lines, "ssl.certificate.location="+l.CertFile, "ssl.key.location="+l.KeyFile)
	}
	if l.Mechanism != "" {
		lines = append(lines, "sasl.username="+l.User, "sasl.password="+l.Password)
	}
	return l.properties(t, lines)
}

// properties adds the keys that both clients spell alike.
func (l Login) properties(t *testing.T, lines []string) (path string) {
	if l.Scheme != "" {
		lines = append(lines, "security.protocol="+l.Protocol())
	}
	if l.Mechanism != "" {
		lines = append(lines, "sasl.mechanism="+string(l.Mechanism))
	}
	return SecretFile(t, strings.Join(append(lines, ""), "\n"))
}

func joinFiles(t *testing.T, paths ...string) (path string) {
	var all []byte
	for _, path := range paths {
		content, err := os.ReadFile(path)
		Check(t, err)
		all = append(all, content...)
	}
	return SecretFile(t, string(all))
}

package dial

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var schemes = []string{"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"}

// ParseBrokers returns the distinct addresses in --brokers, and the scheme that some of them may have.
func ParseBrokers(brokers []string) (scheme string, seeds []string, _ error) {
	for _, broker := range brokers {
		broker = strings.ToLower(strings.TrimSpace(broker))
		if strings.Contains(broker, "@") {
			return "", nil, errors.New("--brokers takes no login before an address; use --user and MILLRACE_PASSWORD")
		}
		if before, address, found := strings.Cut(broker, "://"); found {
			if !slices.Contains(schemes, before) {
				return "", nil, fmt.Errorf("--brokers: the scheme %q is not one of %s", before, strings.Join(schemes, ", "))
			}
			if scheme != "" && scheme != before {
				return "", nil, fmt.Errorf("--brokers has both %s:// and %s://; name listeners of one kind", scheme, before)
			}
			scheme, broker = before, address
		}
		if broker != "" && !slices.Contains(seeds, broker) {
			seeds = append(seeds, broker)
		}
	}
	if len(seeds) == 0 {
		return "", nil, fmt.Errorf("--brokers takes HOST:PORT,..., not %q", strings.Join(brokers, ","))
	}
	return scheme, seeds, nil
}

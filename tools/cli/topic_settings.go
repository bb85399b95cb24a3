package cli

import (
	"fmt"
	"strings"

	"millrace/coordinator/settings"
)

// parseTopicSettings reads --config flags, and turns sizes and times into plain
// integers. The broker judges the keys, since another may know more than ours.
func parseTopicSettings(pairs []string) (map[string]*string, error) {
	parsed := map[string]*string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, fmt.Errorf("--config takes KEY=VALUE, such as retention.ms=2d, not %q", pair)
		}
		if parsed[key] != nil {
			return nil, fmt.Errorf("--config: %q is given twice", key)
		}
		if max(len(key), len(value)) > settings.MaxValueBytes {
			return nil, fmt.Errorf("--config: %.40q is longer than %d bytes", pair, settings.MaxValueBytes)
		}
		plain, err := settings.Normalize(key, strings.TrimSpace(value))
		if err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
		parsed[key] = &plain
	}
	return parsed, nil
}

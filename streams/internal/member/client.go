package member

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// newClient applies defaults, then the user's options, then those that the guarantees rest on.
func newClient(cfg *Config, required ...kgo.Opt) (*kgo.Client, error) {
	defaults := []kgo.Opt{
		kgo.SeedBrokers(cfg.Brokers...),
		kgo.ClientID(cfg.ID),
		kgo.MetadataMinAge(retryDelay),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*retryDelay/2, time.Second) }),
		kgo.MaxBufferedRecords(maxUnsentRecords),
		// Otherwise a broker that dies during a connection's first request passes for a mistake in TLS or SASL.
		kgo.AlwaysRetryEOF(),
	}
	client, err := kgo.NewClient(slices.Concat(defaults, cfg.Client, required)...)
	if err != nil {
		return nil, fmt.Errorf("the options in Config.Client: %w", err)
	}
	return client, nil
}

// newControlClient returns the client for all but producing.
func newControlClient(cfg *Config) (*kgo.Client, error) {
	versions := kversion.Stable()
	// Version 4 follows AddOffsetsToTxn, which is right whichever transaction protocol the producer speaks.
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	// These are the last to know topics by name.
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)

	client, err := newClient(cfg, kgo.MaxVersions(versions), kgo.RetryTimeoutFn(func(key int16) time.Duration {
		if key == kmsg.OffsetCommit.Int16() {
			// Never repeated: the first copy could arrive after a later commit, and undo it.
			// It becomes a doubt instead, and the next generation fences it.
			return time.Nanosecond
		}
		return cfg.SessionTimeout
	}))
	if err != nil {
		return nil, err
	}
	if takesOver(client) {
		client.Close()
		return nil, errors.New("the options in Config.Client name a group, a transactional id or topics to consume, " +
			"or turn off idempotence or flushing; the application sets those itself, so remove them")
	}
	return client, nil
}

// takesOver reports whether the user gave an option that no later one can undo.
func takesOver(c *kgo.Client) bool {
	partitions, _ := c.OptValue(kgo.ConsumePartitions).(map[string]map[int32]kgo.Offset)
	return c.OptValue(kgo.ConsumerGroup) != "" || c.OptValue(kgo.ShareGroup) != "" || c.OptValue(kgo.TransactionalID) != "" ||
		len(partitions) > 0 || len(c.GetConsumeTopics()) > 0 ||
		c.OptValue(kgo.DisableIdempotentWrite) == true || c.OptValue(kgo.ManualFlushing) == true ||
		c.OptValue(kgo.DefaultProduceTopicAlways) == true
}

package verifiable

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Check reads the topic after Finish. Every acknowledged record must be at its offset.
func (p *Producer) Check(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(p.Brokers...), kgo.DisableClientMetrics(), kgo.ConsumeTopics(p.Topic))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var missing int
	for _, acked := range p.acked {
		missing += len(acked)
	}
	for missing > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %q, with %d acknowledged records to go: %w", p.Topic, missing, err)
		}
		for r := range fetches.RecordsAll() {
			if err := p.compare(r.Partition, r.Offset, r.Value); err != nil {
				return err
			}
			missing--
		}
	}
	return nil
}

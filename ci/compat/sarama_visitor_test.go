package compat

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"millrace/ci/node"
)

// A saramaVisitor uses one version of SaslHandshake. After version 0, tokens have no Kafka header.
type saramaVisitor struct {
	handshake  int16
	idempotent bool
}

func (v saramaVisitor) config(l node.Login) *sarama.Config {
	cfg := sarama.NewConfig()
	cfg.Net.TLS.Enable, cfg.Net.TLS.Config = l.TLS != nil, l.TLS
	cfg.ApiVersionsRequest = v.handshake != sarama.SASLHandshakeV0 // sarama insists.
	sasl := &cfg.Net.SASL
	sasl.Enable, sasl.Version, sasl.Mechanism, sasl.User, sasl.Password = l.Mechanism != "", v.handshake, sarama.SASLMechanism(l.Mechanism), l.User, l.Password
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
		if l.Mechanism == node.SCRAM256 {
			return &saramaSCRAM{hash: scram.SHA256}
		}
		return &saramaSCRAM{hash: scram.SHA512}
	}
	return cfg
}

// saramaSCRAM is the part of SCRAM that sarama leaves to its user.
type saramaSCRAM struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

func (s *saramaSCRAM) Begin(user, password, authorization string) error {
	client, err := s.hash.NewClient(user, password, authorization)
	if err == nil {
		s.ClientConversation = client.NewConversation()
	}
	return err
}

func (v saramaVisitor) send(_ *testing.T, n *node.Node, topic string, lines iter.Seq[string]) error {
	cfg := v.config(n.Login)
	cfg.Producer.Flush.MaxMessages = smallBatchRecords
	if v.idempotent {
		cfg.Producer.Idempotent, cfg.Producer.RequiredAcks, cfg.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	}
	producer, err := sarama.NewAsyncProducer([]string{n.Addr}, cfg)
	if err != nil {
		return err
	}
	go func() {
		defer producer.AsyncClose()
		for line := range lines {
			key, value, _ := strings.Cut(line, "\t")
			producer.Input() <- &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(value)}
		}
	}()
	for failure := range producer.Errors() {
		if err == nil {
			err = failure
		}
	}
	return err
}

func (v saramaVisitor) receive(t *testing.T, n *node.Node, group, topic string, count int) ([]string, error) {
	cfg := v.config(n.Login)
	cfg.Consumer.Offsets.Initial, cfg.Consumer.Return.Errors = sarama.OffsetOldest, true
	cfg.Consumer.Group.Rebalance.Retry.Backoff = cfg.Metadata.Retry.Backoff // It retries a denial too, and would take 8 s.
	consumer, err := sarama.NewConsumerGroup([]string{n.Addr}, group, cfg)
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(node.Context(t))
	defer fail(nil)
	go func() { fail(<-consumer.Errors()) }()
	taker := &saramaTaker{count: count}
	err = consumer.Consume(ctx, []string{topic}, taker)
	return taker.lines, errors.Join(err, context.Cause(ctx), consumer.Close())
}

// A saramaTaker ends its session after so many records of a topic's only partition.
type saramaTaker struct {
	saramaPrinter
	count int
	lines []string
}

func (s *saramaTaker) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		session.MarkMessage(m, "")
		if s.lines = append(s.lines, string(m.Key)+"\t"+string(m.Value)); len(s.lines) == s.count {
			break
		}
	}
	return nil
}

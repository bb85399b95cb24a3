package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"millrace/netio/secure"
)

// A Source is the last good value that some files held.
type Source[T any] struct {
	current atomic.Pointer[T]
	paths   []string
	parse   func([]file) (*T, error)
	dates   func(*T, time.Time) error

	loaded, seen []file
	refused      string // The cause last logged about the files.
	expired      bool   // That has been logged of the current value.
}

// A Pair is a chain of certificates and the key of the first.
type Pair = Source[tls.Certificate]

// Authorities are the certificates that others' must lead to.
type Authorities = Source[x509.CertPool]

// LoadPair takes a certificate that has expired, since that must not keep a node from its
// other listeners. Poll logs it.
func LoadPair(certPath, keyPath string, now time.Time) (*Pair, error) {
	s := &Pair{paths: []string{certPath, keyPath}, parse: parsePair}
	s.dates = func(pair *tls.Certificate, now time.Time) error { return secure.CheckDates(pair.Leaf, now) }
	if err := s.load(); err != nil {
		return nil, err
	}
	if now.Before(s.Current().Leaf.NotBefore) {
		return nil, fmt.Errorf("%q: %w; is the clock right?", certPath, s.dates(s.Current(), now))
	}
	return s, nil
}

// LoadAuthorities reads a file of one or more certificates.
func LoadAuthorities(path string) (*Authorities, error) {
	s := &Authorities{paths: []string{path}, parse: parsePool, dates: func(*x509.CertPool, time.Time) error { return nil }}
	return s, s.load()
}

// Current may be called from any goroutine. It accepts nil, and returns nil then.
func (s *Source[T]) Current() *T {
	if s == nil {
		return nil
	}
	return s.current.Load()
}

// Path is that of the certificates.
func (s *Source[T]) Path() string { return s.paths[0] }

func (s *Source[T]) load() error {
	s.loaded = s.read()
	s.seen = s.loaded
	value, err := s.parse(s.loaded)
	s.current.Store(value)
	return err
}

func (s *Source[T]) read() (files []file) {
	for _, path := range s.paths {
		files = append(files, readRegular(path))
	}
	return files
}

// Poll takes files that have changed, once two calls in a row have found them the same:
// a pair is seldom written at once. It logs each cause for refusing them one time.
func (s *Source[T]) Poll(now time.Time, logger *slog.Logger) {
	before := s.seen
	switch s.seen = s.read(); {
	case slices.EqualFunc(s.seen, s.loaded, file.same):
		s.refused = ""
	case slices.EqualFunc(s.seen, before, file.same):
		s.reload(now, logger)
	}
	if err := s.dates(s.Current(), now); err != nil && !s.expired {
		s.expired = true
		logger.Error("TLS handshakes will fail until the certificate is replaced", "file", s.Path(), "cause", err)
	}
}

func (s *Source[T]) reload(now time.Time, logger *slog.Logger) {
	value, err := s.parse(s.seen)
	if err == nil {
		err = s.dates(value, now)
	}
	switch {
	case err == nil:
		s.current.Store(value)
		s.loaded, s.refused, s.expired = s.seen, "", false
		logger.Info("reloaded certificates", "file", s.Path())
	case err.Error() != s.refused:
		s.refused = err.Error()
		logger.Error("keeping the certificates in use, since the new files are unusable", "file", s.Path(), "cause", err)
	}
}

package broker_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/broker"
	"millrace/coordinator/access"
)

func TestSuperuserKeepsItsFirstPassword(t *testing.T) {
	s := startSecured(t, nil)
	s.wantAudit(auditLine{"audit": "changed", "user": superuser, "password": "set", "acl.mode": "enforce"})
	s.root.wantCode("demoting", s.root.alter(brokerOwner(""), setTo("acl.mode", "audit"), setTo("super.users", "User:other")), nil)
	for _, password := range []string{"another", ""} {
		s.stop()
		s.cfg.Superuser.Password = password
		s.start() // This logs in with the first password.
		s.root.wantSetting(brokerOwner(""), "super.users", "User:other;User:root", kmsg.ConfigSourceDynamicDefaultBrokerConfig)
	}
	s.wantAudit(auditLine{"audit": "changed", "user": superuser, "password": "kept", "acl.mode": "audit"})
}

func TestSuperuserWithNoPasswordStopsTheStart(t *testing.T) {
	cfg, sys := nodeConfig(t, nil), newSystem(t)
	cfg.Superuser.Name = superuser
	node, err := broker.Start(sys, cfg)
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-node.Started():
		node.Stop()
	case <-node.Done():
	}
	<-node.Done()
	if err := node.Err(); err == nil || !strings.Contains(err.Error(), "MILLRACE_SUPERUSER_PASSWORD") {
		t.Errorf("got %v", err)
	}
	if err := sys.Close(); err != nil {
		t.Error(err)
	}

	s := startSecured(t, nil, func(again *broker.Config) { again.DataDirs = cfg.DataDirs })
	a := s.dialAnonymous()
	a.wantCode("a stranger, once there is a password", a.lookUp("t").ErrorCode, kerr.TopicAuthorizationFailed)
}

func TestStoredCredentialsAreForTheOwnerAlone(t *testing.T) {
	s := startSecured(t, map[string]string{"metadata.log.max.record.bytes.between.snapshots": "1"})
	path := filepath.Join(s.cfg.DataDirs[0], "metadata", "metadata.log")
	wantPrivate := func(when string) os.FileInfo {
		info, err := os.Stat(path)
		if s.root.must(err); info.Mode().Perm() != 0o600 {
			t.Fatalf("%s, the mode is %v", when, info.Mode())
		}
		return info
	}
	// Holding the first file keeps its inode from being used again.
	first, err := os.Open(path)
	s.root.must(err)
	defer func() { s.root.must(first.Close()) }()
	firstInfo, rate := wantPrivate("at first"), 0.0
	eventually(t, "a snapshot", func() bool {
		rate++
		s.setQuota("a", access.ProduceBytes, rate)
		return !os.SameFile(firstInfo, wantPrivate("after a change"))
	})
	s.addUser("a")
	s.stop()

	s.root.must(os.Chmod(path, 0o644))
	data, err := os.ReadFile(path)
	s.root.must(err)
	sent := credentialRequest(s.root, "a").Upsertions[0]
	if !bytes.Contains(data, sent.Salt) || bytes.Contains(data, sent.SaltedPassword) || bytes.Contains(data, []byte(passwordOf(superuser))) {
		t.Error("the log must hold a salt, and nothing that logs in")
	}
	s.start()
	wantPrivate("after a start")
}

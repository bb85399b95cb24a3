package serve

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"millrace/netio"
)

func TestAForbiddenRingSaysWhatToDo(t *testing.T) {
	forbidden := func() (netio.System, error) { return nil, errors.New("allow io_uring_setup") }
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, nil))

	_, err := openBackend("uring", forbidden, logger)
	if err == nil || !strings.Contains(err.Error(), "allow io_uring_setup") || !strings.Contains(err.Error(), "--io portable") {
		t.Errorf("--io uring gave %v", err)
	}

	sys, err := openBackend("auto", forbidden, logger)
	if err != nil {
		t.Fatal(err)
	}
	if sys.Name() != "portable" || !strings.Contains(log.String(), "allow io_uring_setup") {
		t.Errorf("--io auto chose %s, and logged %q", sys.Name(), log.String())
	}
	if err := sys.Close(); err != nil {
		t.Error(err)
	}
}

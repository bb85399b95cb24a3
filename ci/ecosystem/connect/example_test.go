package connect

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"millrace/ci/ecosystem"
	"millrace/ci/node"
)

const example = ecosystem.Root + "/examples/connect/"

func readExample(t *testing.T, name string) string {
	text, err := os.ReadFile(example + name)
	node.Check(t, err)
	return string(text)
}

// configured is the command for a main class, with one of the example's files and
// settings that override it.
func configured(t *testing.T, classPath, class, file string, settings ...string) *exec.Cmd {
	path := writeProperties(t, readExample(t, file)+strings.Join(settings, "\n"))
	return ecosystem.Java(classPath, "-Dorg.slf4j.simpleLogger.showDateTime=true", class, path)
}

// flushingFirst is the example's class path, with a producer whose commits cannot overtake
// their records.
func flushingFirst(t *testing.T) string {
	jars, patch := ecosystem.Maven(t, example), t.TempDir()
	ecosystem.Start(t, "flush-first", ecosystem.Java(jars, example+"FlushFirst.java", patch)).Wait()
	return patch + ":" + jars
}

func writeProperties(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "settings.properties")
	node.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// freeAddr is not on 127.0.0.1, where an outgoing connection could take the port first.
// Each listener of a test needs a host of its own.
func freeAddr(t *testing.T, host string) string {
	l, err := net.Listen("tcp", host+":0")
	node.Check(t, err)
	defer l.Close()
	return l.Addr().String()
}

package node

import (
	"strings"
	"testing"
)

// KafkaJars is a class path with Apache Kafka's tools and client.
func KafkaJars(t *testing.T) string {
	return strings.TrimSpace(Run(t, Root+"/ci/kafka/classpath.sh"))
}

// JavaOptions favour a quick start.
func JavaOptions(classPath string) []string {
	return []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classPath}
}

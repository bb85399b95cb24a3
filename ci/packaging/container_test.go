package packaging

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"millrace/ci/node"
)

// An image is what the Dockerfile's last stage says of its process.
type image struct {
	user, volume string
	env, args    []string
}

func readDockerfile(t *testing.T) (im image) {
	for line := range strings.Lines(readFile(t, "Dockerfile")) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "FROM":
			im = image{}
		case "USER":
			im.user, _, _ = strings.Cut(rest, ":")
		case "VOLUME":
			im.volume = rest
		case "ENV":
			im.env = append(im.env, rest)
		case "ENTRYPOINT", "CMD":
			var words []string
			node.Check(t, json.Unmarshal([]byte(rest), &words))
			im.args = append(im.args, words...)
		}
	}
	return im
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(node.Root + "/" + path)
	node.Check(t, err)
	return string(text)
}

func encode(t *testing.T, words []string) string {
	text, err := json.Marshal(words)
	node.Check(t, err)
	return string(text)
}

// runContainer runs the image under runc, on the machine's network, until the node is ready.
// As under Docker, the profile is loaded before the runtime gives up its privileges.
func (m *machine) runContainer(im image, profile string, flags ...string) {
	m.t.Helper()
	m.write("/var/bundle/config.json", strings.NewReplacer(
		"@USER@", im.user, "@VOLUME@", im.volume, "@SECCOMP@", profile,
		"@ENV@", encode(m.t, append(im.env, "MILLRACE_ADVERTISE=localhost:9092", "MILLRACE_SET=journal.bytes=8MiB")),
		"@ARGS@", encode(m.t, slices.Concat(im.args, flags)),
	).Replace(readFile(m.t, "ci/packaging/testdata/runc.json.in")))
	m.run(`install -D /usr/bin/millrace /var/bundle/rootfs/usr/bin/millrace
		install -d -o ` + im.user + ` /var/volume
		systemd-run --unit container --property Delegate=yes --remain-after-exit runc run --bundle /var/bundle millrace`)
	node.Await(m.t, "the container to serve", func() bool {
		m.run("systemctl is-active container")
		return m.succeeds("curl --fail 127.0.0.1:9640/readyz")
	})
}

func (m *machine) stopContainer() {
	m.t.Helper()
	m.run("runc kill millrace TERM")
	node.Await(m.t, "the container to stop", func() bool { return m.run("systemctl show container --value --property MainPID") == "0" })
	m.want("systemctl show container --value --property Result; systemctl stop container", "success")
}

func TestContainerServesOnTheRingUnderTheProfile(t *testing.T) {
	t.Parallel()
	m, im, profile := boot(t), readDockerfile(t), readFile(t, "deploy/seccomp.json")
	m.run("install /packages/" + binaryName(newVersion) + " /usr/bin/millrace")

	m.runContainer(im, profile)
	m.produceRecords()
	m.wantConfinedOnTheRing(m.run(`runc state millrace | awk -F '[ ,]+' '/"pid"/ { print $3 }'`), im.user)
	m.stopContainer()

	// Go and Millrace fall back from many a refused call, which would hide a gap in the profile.
	fatal := strings.NewReplacer("SCMP_ACT_ERRNO", "SCMP_ACT_KILL_PROCESS", `"defaultErrnoRet": 38,`, "").Replace(profile)
	for _, backend := range []string{"uring", "portable"} {
		m.runContainer(im, fatal, "--io", backend, "--cpus", "0", "--pprof", "--audit-log", im.volume+"/audit.log")
		m.wantRecords()
		m.wantConsole()
		m.run(`millrace topic create scratch --partitions 4 --config segment.bytes=1MiB
			millrace produce scratch </root/records
			millrace consume scratch --from start --until end --group readers >/dev/null
			millrace cluster status
			runc exec millrace /usr/bin/millrace doctor
			curl --fail --silent '127.0.0.1:9640/debug/pprof/profile?seconds=1' >/dev/null
			millrace topic delete scratch --yes`)
		m.stopContainer()
	}
}

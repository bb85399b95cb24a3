package packaging

import (
	"testing"
)

// editedConfig leans on all that the unit must allow: the ring, pinning, a second disk and a log file.
const editedConfig = `data-dir: [/var/lib/millrace, /mnt/disk/millrace]
io: uring
cpus: 0
audit-log: /var/log/millrace/audit.log
set:
  journal.bytes: 8MiB
`

// secondDisk is the drop-in of docs/install.md. Its last line is the test's own: with
// that, a call that the unit forbids cannot pass unnoticed.
const secondDisk = `[Unit]
After=mnt-disk.mount
[Service]
ReadWritePaths=-/mnt/disk/millrace
SystemCallErrorNumber=kill
`

func (m *machine) install(version string) {
	m.t.Helper()
	m.run("dpkg --no-triggers --install /packages/" + debName(version))
}

func (m *machine) service(property string) string {
	m.t.Helper()
	return m.run("systemctl show millrace --value --property " + property)
}

func (m *machine) wantServing(version string) {
	m.t.Helper()
	m.wantRecords()
	m.wantConsole()
	pid := m.service("MainPID")
	m.wantConfinedOnTheRing(pid, m.run("id -u millrace"))
	m.want("/proc/"+pid+"/exe --version | cut -d ' ' -f 2", version)
	m.want("cat /etc/millrace/millrace.yaml; echo end", editedConfig+"end")
	m.want("journalctl --sync; journalctl --unit millrace --output cat | grep -E 'Failed|level=ERROR' || true", "")
}

func TestPackageKeepsItsDataThroughUpgradeRemovalAndPurge(t *testing.T) {
	t.Parallel()
	m := boot(t)
	m.install(oldVersion)
	m.want("ls -A /var/lib/millrace; systemctl is-active millrace || true", "inactive")

	m.run("install -d -o millrace -g millrace -m 750 /mnt/disk/millrace")
	m.write("/etc/millrace/millrace.yaml", editedConfig)
	m.write("/etc/systemd/system/millrace.service.d/override.conf", secondDisk)
	m.run("systemctl enable --now millrace")
	m.produceRecords()
	m.wantServing(oldVersion)
	m.want("stat -c %U /var/lib/millrace/identity /mnt/disk/millrace/identity", "millrace\nmillrace")

	m.install(newVersion)
	m.wantServing(newVersion)

	m.run("dpkg --no-triggers --remove millrace")
	m.want("systemctl is-active millrace || true", "inactive")
	m.install(newVersion)
	m.run("systemctl start millrace")
	m.wantServing(newVersion)

	m.run("dpkg --no-triggers --purge millrace")
	m.want("find /etc /usr/bin -name millrace -o -name millrace.service", "")
	m.install(newVersion)
	m.run("cp /var/backups/millrace.yaml /etc/millrace; systemctl start millrace")
	m.wantServing(newVersion)
}

func TestPackageServesAsShipped(t *testing.T) {
	t.Parallel()
	m := boot(t)
	m.install(oldVersion)
	m.want("dpkg --verify millrace; systemd-analyze verify --man=no millrace.service 2>&1", "")
	m.run("systemd-analyze security --threshold=15 millrace.service")
	m.run("cd /usr/share; ls bash-completion/completions/millrace millrace/monitoring/*.{yml,json}")

	m.run("systemctl enable --now millrace")
	m.run("curl --fail --silent 127.0.0.1:9640/readyz")
	m.want("echo hello | millrace produce greetings; millrace consume greetings --from start --until end", "hello")
	m.wantConfinedOnTheRing(m.service("MainPID"), m.run("id -u millrace"))

	m.run("systemctl stop millrace")
	m.install(newVersion)
	if state, result := m.service("ActiveState"), m.service("Result"); state != "inactive" || result != "success" {
		t.Errorf("a node that was stopped before the upgrade is %s, with the result %s", state, result)
	}

	m.run("echo 'memroy: 1GiB' >>/etc/millrace/millrace.yaml")
	if m.succeeds("systemctl start millrace") {
		t.Error("the start succeeded with a misspelt key")
	}
}

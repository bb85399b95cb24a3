package machine

import "path/filepath"

// Wrap returns a command line that joins the cgroup and then becomes argv, for a
// caller that starts the process itself.
func (c *Cgroup) Wrap(argv ...string) []string {
	if c == nil {
		return argv
	}
	return append([]string{"/bin/sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(c.dir, "cgroup.procs")}, argv...)
}

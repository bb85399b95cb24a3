// Package auditlog takes the audit log's lines from the loops to a file.
//
// A [Queue] never makes its writers wait: it drops what does not fit, and then says how
// much. A [File] is private to its owner and bounded on disk.
package auditlog

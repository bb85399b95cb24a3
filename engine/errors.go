package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"millrace/engine/format"
)

// ErrFull refuses a batch for which the disk has no space.
var ErrFull = errors.New("the disk is full")

// A damageError says that one log's files are not what was written.
type damageError string

func damagef(message string, args ...any) error { return damageError(fmt.Sprintf(message, args...)) }

func (e damageError) Error() string { return string(e) }
func (e damageError) Unwrap() error { return format.ErrDamaged }

func isDamage(err error) bool {
	return errors.Is(err, format.ErrDamaged) || errors.Is(err, fs.ErrNotExist)
}

func isFull(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// isShortage reports whether err may pass by itself, and says nothing against the disk.
func isShortage(err error) bool {
	return isFull(err) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// confine makes a failed read of a log's files damage to that log, unless it is a shortage.
// A bad sector in old data is no reason to stop the other logs.
func confine(err error) error {
	if err == nil || isShortage(err) {
		return err
	}
	return damagef("%v", err)
}

// absorb deals with the error of a job on the log's files: damage takes the log
// offline, and a failing disk its directory. It reports false for a shortage,
// which is the caller's to retry or pass on.
func (l *Log) absorb(doing string, err error) bool {
	switch {
	case isShortage(err):
		return false
	case isDamage(err):
		l.MarkDamaged(err)
	default:
		l.store.dir.fail(doing+" of "+l.String(), err)
	}
	return true
}

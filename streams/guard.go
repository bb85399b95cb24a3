package streams

import (
	"fmt"
	"runtime"
	"strings"
)

// Every call of a user's function or codec goes through this file, which turns a panic into an error.
// A guard never spans the steps that follow, so a panic of this package's own is not taken for a bad record.

func call2[A, B, R any](f func(A, B) (R, error), a A, b B) (_ R, err error) {
	defer guard(&err)
	return f(a, b)
}

func call3[A, B, C, R any](f func(A, B, C) (R, error), a A, b B, c C) (_ R, err error) {
	defer guard(&err)
	return f(a, b, c)
}

// ask calls a function that has no error to return.
func ask[A, B, R any](f func(A, B) R, a A, b B) (_ R, err error) {
	defer guard(&err)
	return f(a, b), nil
}

// encode appends v to dst. The result is never nil, which would be a null.
// what names v in an error: "key", "value", "state".
func encode[T any](c Codec[T], what string, dst []byte, v T) ([]byte, error) {
	data, err := call2(c.Append, dst, v)
	switch {
	case err != nil:
		return dst, fmt.Errorf("encoding the %s: %w", what, err)
	case data == nil:
		return []byte{}, nil
	}
	return data, nil
}

func decode[T any](c Codec[T], what string, data []byte) (T, error) {
	v, err := call2(Codec[T].Decode, c, data)
	if err != nil {
		err = fmt.Errorf("decoding the %s: %w", what, err)
	}
	return v, err
}

func guard(err *error) {
	switch p := recover().(type) {
	case nil:
	case error:
		*err = fmt.Errorf("panic at %s: %w", panicSite(), p)
	default:
		*err = fmt.Errorf("panic at %s: %v", panicSite(), p)
	}
}

// panicSite returns the line outside the runtime that caused the panic which its caller recovered.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		f, more := frames.Next()
		if !more || !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "internal/") {
			return fmt.Sprintf("%s:%d", f.File, f.Line)
		}
	}
}

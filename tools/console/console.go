package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/broker"
	"millrace/tools/web"
)

const (
	// answerTime bounds the work for one answer.
	answerTime = 15 * time.Second
	// maxScans is how many requests read records at once. Others wait their turn.
	maxScans = 2
)

// A Console is the handler for / and /api/. It must stand behind web.Handler, which says who is asking.
type Console struct {
	*http.ServeMux
	viewers viewers
	history *history
	scans   chan struct{}
}

// New starts to keep the node's recent history. Close ends that.
func New(node *broker.Node) *Console { return newConsole(node, freshFor) }

func newConsole(node *broker.Node, fresh time.Duration) *Console {
	c := &Console{ServeMux: http.NewServeMux(), history: keepHistory(node, fresh), scans: make(chan struct{}, maxScans)}
	c.viewers.fresh, c.viewers.image, c.viewers.seats = fresh, node.Image, map[broker.Visitor]*seat{}
	c.Handle("GET /", files())
	route(c, "overview", c.overview)
	route(c, "charts", c.charts)
	route(c, "nodes", c.nodes)
	route(c, "topics", c.topics)
	route(c, "topic", c.topic)
	route(c, "records", c.records)
	route(c, "record", c.record)
	route(c, "groups", c.groups)
	route(c, "group", c.group)
	return c
}

// Close disconnects from the cluster.
func (c *Console) Close() {
	c.history.stop()
	c.viewers.close()
}

// route serves what answer returns as JSON. Names travel in the query, where no one tidies them as paths.
func route[T any](c *Console, name string, answer func(context.Context, *viewer, url.Values) (T, error)) {
	c.HandleFunc("GET /api/"+name, func(w http.ResponseWriter, r *http.Request) {
		visitor, ok := web.Visitor(r)
		if !ok {
			web.Refuse(w, r)
			return
		}
		v, err := c.viewers.acquire(visitor)
		if err != nil {
			writeError(w, err)
			return
		}
		defer c.viewers.release(v)
		ctx, cancel := context.WithTimeout(r.Context(), answerTime)
		defer cancel()
		body, err := answer(ctx, v, r.URL.Query())
		if statusOf(err) == http.StatusNotFound { // It may have been made a moment ago.
			v.forget()
			body, err = answer(ctx, v, r.URL.Query())
		}
		if err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, body)
		}
	})
}

// A refusal is an error that is the request's fault.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func forbidden(operation, resource string) error {
	return refuse(http.StatusForbidden, "you need the %s permission on %s", operation, resource)
}

func statusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	return http.StatusServiceUnavailable
}

func writeError(w http.ResponseWriter, err error) {
	writeJSON(w, statusOf(err), map[string]string{"error": briefly(err)})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the browser has gone.
}

// briefly is an error as a page shows it, or "" for none.
func briefly(err error) string {
	switch code, isCode := errors.AsType[*kerr.Error](err); {
	case err == nil:
		return ""
	case isCode:
		return code.Message
	case errors.Is(err, context.DeadlineExceeded):
		return "no answer in time"
	default:
		return err.Error()
	}
}

// An exact is a number that travels as a string, since JavaScript would round it.
type exact int64

// MarshalText implements encoding.TextMarshaler.
func (e exact) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(e), 10), nil }

// whole reads a parameter that must be a number from 0 up.
func whole(q url.Values, name string) (int64, error) {
	n, err := strconv.ParseUint(q.Get(name), 10, 63)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "the %s must be a whole number from 0 up, not %.40q", name, q.Get(name))
	}
	return int64(n), nil
}

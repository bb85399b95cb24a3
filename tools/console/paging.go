package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const pageRows = 50

// A paged is one page of a long table.
type paged[R any] struct {
	Rows  []R `json:"rows"`
	Page  int `json:"page"` // From 1.
	Pages int `json:"pages"`
	Total int `json:"total"`
}

// pageOf takes the page that the query names, or the nearest that there is.
func pageOf[R any](rows []R, q url.Values) paged[R] {
	pages := max(1, (len(rows)+pageRows-1)/pageRows)
	page, _ := strconv.Atoi(q.Get("page"))
	page = min(max(page, 1), pages)
	return paged[R]{append([]R{}, rows[(page-1)*pageRows:min(page*pageRows, len(rows))]...), page, pages, len(rows)}
}

// orders are the ways to sort a table, by column.
type orders[R any] map[string]func(a, b R) int

// sift filters rows, which are sorted by name, and sorts them by the query's column: downward if it starts with "-".
func (o orders[R]) sift(rows []R, name func(R) string, q url.Values) (paged[R], error) {
	column, downward := strings.CutPrefix(cmp.Or(q.Get("sort"), "name"), "-")
	order := o[column]
	if order == nil {
		return paged[R]{}, refuse(http.StatusBadRequest, "there is no column %.40q to sort by", column)
	}
	filter := strings.ToLower(strings.TrimSpace(q.Get("filter")))
	rows = slices.DeleteFunc(slices.Clone(rows), func(r R) bool { return !strings.Contains(strings.ToLower(name(r)), filter) })
	slices.SortStableFunc(rows, func(a, b R) int {
		if downward {
			a, b = b, a
		}
		return order(a, b)
	})
	return pageOf(rows, q), nil
}

// compareKnown puts the unknown below zero.
func compareKnown[N int | int64 | float64](a, b *N) int {
	return cmp.Compare(*cmp.Or(a, new(N(-1))), *cmp.Or(b, new(N(-1))))
}

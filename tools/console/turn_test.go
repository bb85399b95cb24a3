package console

import (
	"context"
	"errors"
	"testing"
)

func TestScansPastTheBoundWaitTheirTurn(t *testing.T) {
	c := start(t, false).console
	impatient, giveUp := context.WithCancel(t.Context())
	giveUp()
	var nest func(running int)
	nest = func(running int) {
		if running < maxScans {
			must(t, c.inTurn(t.Context(), func() { nest(running + 1) }))
		} else if err := c.inTurn(impatient, func() { t.Error("one more ran") }); !errors.Is(err, errCrowded) {
			t.Errorf("one more got %v", err)
		}
	}
	nest(0)
	nest(0) // The turns have come back.
}

package ops_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stepwell/stepwell/internal/ops"
)

func TestALongWaitBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, early, all := time.Now(), 0, 0
		err := new(ops.Call).Poll(t.Context(), 20*time.Second, make(chan struct{}), func() (bool, error) {
			if all++; time.Since(began) < time.Second {
				early++
			}
			return false, nil
		})
		if err != nil || early != 8 || all != 23 {
			t.Errorf("%d looks in the first second and %d in all, %v", early, all, err)
		}
	})
}

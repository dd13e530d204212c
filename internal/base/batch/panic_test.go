package batch

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func inRound(ctx context.Context, work func()) error {
	g := NewGroup(func(context.Context, int, []*Call[int, int]) {
		var wg WaitGroup
		wg.Go(work)
		wg.Wait()
	})
	_, err := g.Do(ctx, 0, 0, func(context.Context) (func(), error) { return func() {}, nil })
	return err
}

func TestAPanicReachesTheCaller(t *testing.T) {
	assert.PanicsWithValue(t, "hook", func() { _ = inRound(t.Context(), func() { panic("hook") }) })
	assert.ErrorIs(t, inRound(t.Context(), runtime.Goexit), errExited)

	defer func() {
		assert.Contains(t, fmt.Sprint(recover()), "panic_test.go", "a runtime error says where it was")
	}()
	var none []int
	_ = inRound(t.Context(), func() { _ = [1]int(none) })
}

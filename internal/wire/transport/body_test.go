package transport

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/base/batch"
)

func atOnce() error { return nil }

func dropAll(body []byte, _ int) ([]byte, int) { return body[:0], 0 }

func TestReadBodyTrimsAsItReads(t *testing.T) {
	dropDashes := func(body []byte, from int) ([]byte, int) {
		body = append(body[:from], bytes.ReplaceAll(body[from:], []byte("-"), nil)...)
		return body, len(body)
	}
	got, received, err := readBody(iotest.OneByteReader(strings.NewReader("a--b-c")), -1, dropDashes, atOnce)
	require.NoError(t, err)
	assert.Equal(t, "abc", string(got))
	assert.EqualValues(t, 6, received)
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestReadBodyRefusesAnEndlessReply(t *testing.T) {
	filler := strings.Repeat("A", 60_000)
	for name, c := range map[string]struct {
		trim  Trimmer
		limit int64
	}{
		"kept":    {nil, maxReplyBytes},
		"trimmed": {dropAll, maxReceivedBytes},
	} {
		_, received, err := readBody(&endless{text: filler}, -1, c.trim, atOnce)
		assert.ErrorIs(t, err, errTooLarge, name)
		assert.InDelta(t, c.limit, received, 1<<20, name)
	}
}

func TestWhatWouldDecodeIntoTooMuchIsRefusedUnreadAndOnce(t *testing.T) {
	p, s := scripted(func(int64, *http.Request) (*http.Response, error) {
		return respond(200, "["+strings.Repeat("{},", 10_000)+"{}]")
	})
	req := read
	req.Decode = func([]byte) error { return nil }
	assert.ErrorIs(t, p.Do(t.Context(), req), errTooLarge)
	assert.EqualValues(t, 1, s.sent.Load())
}

func TestCostlyRepliesAreDecodedOneAtATime(t *testing.T) {
	for size, took := range map[int]time.Duration{1000: time.Second, costlyBodyBytes + 1: 3 * time.Second, 2 * largeBodyBytes: 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			p, _ := scripted(func(int64, *http.Request) (*http.Response, error) { return respond(200, strings.Repeat("A", size)) })
			req, start := read, time.Now()
			req.Decode = func([]byte) error { return batch.Sleep(t.Context(), time.Second) }
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() { assert.NoError(t, p.Do(t.Context(), req)) })
			}
			wg.Wait()
			assert.Equal(t, took, time.Since(start))
		})
	}
}

func TestWaitingForOtherRepliesIsNoTimeout(t *testing.T) {
	for _, size := range []int{costlyBodyBytes + 1, 2 * largeBodyBytes} {
		synctest.Test(t, func(t *testing.T) {
			p, _ := scripted(func(int64, *http.Request) (*http.Response, error) { return respond(200, strings.Repeat("A", size)) })
			req := read
			req.Decode = func([]byte) error { return batch.Sleep(t.Context(), 20*time.Second) }
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() { assert.NoError(t, sendOnce(t.Context(), p, req)) })
			}
			wg.Wait()
		})
	}
}

func TestPipelinesOfOneGateDecodeCostlyRepliesOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate Gate
		req := read
		req.Decode = func([]byte) error { return batch.Sleep(t.Context(), time.Second) }
		start := time.Now()
		var wg sync.WaitGroup
		for _, project := range []string{"a", "b", "c"} {
			p, _ := answering(200, strings.Repeat("A", costlyBodyBytes+1), func(o *Options) {
				o.Gate = &gate
				o.Project = project
			})
			wg.Go(func() { assert.NoError(t, p.Do(t.Context(), req)) })
		}
		wg.Wait()
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestAReplyIsLargeFromExactlyTheLimit(t *testing.T) {
	for size, want := range map[int]bool{largeBodyBytes - 1: false, largeBodyBytes + 1: true} {
		for _, stated := range []int64{-1, 3 << 20, int64(size)} {
			isLarge := false
			_, _, err := readBody(bytes.NewReader(make([]byte, size)), stated, nil, func() error {
				isLarge = true
				return nil
			})
			require.NoError(t, err)
			assert.Equal(t, want, isLarge, "%d bytes, stated as %d", size, stated)
		}
	}
}

// A stall is the end of a reply that never comes.
type stall struct{ req *http.Request }

func (s stall) Read([]byte) (int, error) {
	<-s.req.Context().Done()
	return 0, s.req.Context().Err()
}

func TestStalledLargeRepliesHoldUpOthersForALimitedTime(t *testing.T) {
	large := strings.Repeat("A", largeBodyBytes+1)
	stalling := func(_ int64, req *http.Request) (*http.Response, error) {
		resp, err := respond(200, large)
		resp.Body = io.NopCloser(io.MultiReader(resp.Body, stall{req}))
		return resp, err
	}
	for name, c := range map[string]struct {
		tenants int
		wait    time.Duration
		want    error
	}{
		"one tenant has one turn":   {tenants: 1, wait: 49 * time.Second},
		"many tenants end the wait": {tenants: 8, wait: 2 * time.Minute, want: errNoReplyMemory},
	} {
		synctest.Test(t, func(t *testing.T) {
			var gate Gate
			as := func(project string) func(*Options) {
				return func(o *Options) {
					o.Gate = &gate
					o.Project = project
				}
			}
			req := read
			req.Decode = func([]byte) error { return nil }
			var wg sync.WaitGroup
			defer wg.Wait()
			for i := range 8 {
				p, _ := scripted(stalling, as(strconv.Itoa(i%c.tenants)), func(o *Options) { o.RequestTimeout = 50 * time.Second })
				wg.Go(func() { assert.Error(t, sendOnce(t.Context(), p, req)) })
			}
			time.Sleep(time.Second)
			healthy, _ := answering(200, large, as("healthy"))
			start := time.Now()
			assert.ErrorIs(t, sendOnce(t.Context(), healthy, req), c.want, name)
			assert.LessOrEqual(t, time.Since(start), c.wait, name)
		})
	}
}

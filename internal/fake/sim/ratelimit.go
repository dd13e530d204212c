package sim

import "time"

// A tokenBucket is the gateway's rate limit. It starts full. A rate of zero is no limit.
type tokenBucket struct {
	rate, size float64
	// spent is how many tokens were missing at the time.
	spent float64
	at    time.Time
}

// take reports whether there was a token for a request.
func (b *tokenBucket) take(now time.Time) bool {
	if b.rate == 0 {
		return true
	}
	b.spent = max(0, b.spent-now.Sub(b.at).Seconds()*b.rate)
	b.at = now
	// The margin lets requests pass that are spaced at exactly the rate, to the nanosecond.
	if b.spent+1 > b.size+1e-6 {
		return false
	}
	b.spent++
	return true
}

// withinRateLimit takes a token for a request that has just arrived.
func (c *Cloud) withinRateLimit() bool {
	c.lock()
	defer c.mu.Unlock()
	return c.bucket.take(c.now)
}

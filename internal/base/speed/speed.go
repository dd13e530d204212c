// Package speed lets a fake cloud, and the clients that it configures, run faster than life.
package speed

import "time"

// A Factor is how many times faster than life time passes. Zero is the same as one.
type Factor float64

// Real returns how long d takes on the process's clock. It never turns a duration into zero,
// which many settings take for "none".
func (f Factor) Real(d time.Duration) time.Duration {
	if f == 0 || d <= 0 {
		return d
	}
	return time.Duration(max(1, min(float64(d)/float64(f), 1<<62)))
}

// Rate returns how often something happens in a real second, if it does so n times in life.
func (f Factor) Rate(n float64) float64 {
	if f == 0 {
		return n
	}
	return n * float64(f)
}

// SetOnConfig sets the speed of a *stackit.Config. Package stackit sets it, so that the fake can
// reach a setting for which production code has no name.
var SetOnConfig func(config any, f Factor)

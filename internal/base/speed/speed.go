// Package speed lets a fake cloud, and the clients that it configures, run faster than real time.
package speed

import "time"

// A Factor is how many simulated seconds pass in a real one. Zero is the same as one.
type Factor float64

// Real returns how long the simulated duration d takes on the process's clock. It never turns a duration
// into zero, which many settings take for "none".
func (f Factor) Real(d time.Duration) time.Duration {
	if f == 0 || d <= 0 {
		return d
	}
	return time.Duration(max(1, min(float64(d)/float64(f), 1<<62)))
}

// Rate converts n for each simulated second to a rate for each real second.
func (f Factor) Rate(n float64) float64 {
	if f == 0 {
		return n
	}
	return n * float64(f)
}

// SetOnConfig sets the speed of a *stackit.Config. That field is not exported, so package stackit installs
// this function for the fake to call.
var SetOnConfig func(config any, f Factor)

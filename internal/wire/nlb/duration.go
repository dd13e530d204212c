package nlb

import (
	"strconv"
	"time"
)

// FormatDuration writes a duration in seconds, the only unit that the API accepts, and to the millisecond.
func FormatDuration(d time.Duration) string {
	// Seconds can give more than the nine decimals that the API takes. A single division cannot.
	return strconv.FormatFloat(float64(d.Milliseconds())/1000, 'f', -1, 64) + "s"
}

package profile

import (
	"strings"
	"time"
)

// unmeasuredLag stands in for a lag that a report of version 1 shows without its
// length. It outlasts a poll, so that the probe sees it on the fake as well.
const unmeasuredLag = "5s"

// version1Timings returns the timings that a report of version 1 has in its
// probes' notes and answers.
func version1Timings(cases []testCase) map[string]string {
	noted := map[string]Timing{
		"probe/servers/boot_ends_active":             BootTime,
		"probe/servers/deleting_one_is_listed":       DeleteTime,
		"probe/balancers/deleted_one_is_TERMINATING": LoadBalancerDeleteTime,
	}
	lags := map[[2]string]Timing{
		{"probe/servers/new_one_is_listed_at_once", "missing"}:        ListLag,
		{"probe/servers/new_one_is_readable_at_once", "404"}:          ReadLag,
		{"probe/servers/given_parts_are_free_at_once", "still bound"}: ReleaseLag,
		{"probe/servers/deleted_one_is_404_not_DELETED", "DELETED"}:   DeletedLag,
	}
	timings := map[string]string{}
	for _, c := range cases {
		if lag, ok := lags[[2]string{c.Name, c.Backend}]; ok {
			timings[string(lag)] = unmeasuredLag
		}
		_, text, _ := strings.Cut(c.Note, "after ")
		_, err := time.ParseDuration(text)
		if err == nil && noted[c.Name] != "" && c.Verdict == "passed" {
			timings[string(noted[c.Name])] = text
		}
	}
	if _, ok := timings[string(BootTime)]; ok {
		timings[string(BootSpread)] = "0s" // One boot has no spread.
	}
	return timings
}

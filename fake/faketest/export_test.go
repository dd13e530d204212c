package faketest

import "testing"

// Stories explores a scenario, and returns the stories of its failures in place of failing.
func Stories[State any](t *testing.T, s Scenario[State]) (stories []string) {
	t.Helper()
	s.explore(t, func(_ *testing.T, story string) { stories = append(stories, story) })
	return stories
}

// BuiltInFaults returns the names that a scenario can skip.
func BuiltInFaults() (names []string) {
	for _, m := range builtInModes {
		names = append(names, m.name)
	}
	return names
}

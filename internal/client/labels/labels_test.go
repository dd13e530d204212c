package labels

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/client/check"
)

func TestAnEmptyValueIsNotAnAbsentKey(t *testing.T) {
	have, empty := Set{"a": "1"}, Set{"b": ""}
	assert.True(t, Contain(have, nil))
	assert.False(t, Contain(have, empty))
	assert.False(t, ShareKey(have, empty))
	assert.True(t, ShareKey(have, Set{"a": "2"}))
	assert.Equal(t, empty, Missing(have, Merge(have, empty)))
	assert.Equal(t, have, Common([]Set{Merge(have, empty), have, Merge(have, Set{"b": "2"})}))
}

func TestASelectorHoldsOnlyPlainPairs(t *testing.T) {
	assert.Equal(t, "a/b=1,c=2", Selector(Set{"c": "2", "a/b": "1", "empty": "", "d": "x,y=z", "e f": "1"}))
}

func TestIndexFindsWhatCarriesAllTheLabels(t *testing.T) {
	sets := []Set{{"a": "1"}, {"a": "1", "b": "2"}, {"b": "2"}}
	index := Index[int]{}
	for i, set := range sets {
		index.Add(i, set)
	}
	assert.ElementsMatch(t, []int{0, 1}, index.Matching(sets[0]))
	assert.Equal(t, []int{1}, index.Matching(sets[1]))
	assert.Empty(t, index.Matching(nil))
	for i, set := range sets {
		index.Remove(i, set)
	}
	assert.Empty(t, index)
}

func TestChecksNameTheCause(t *testing.T) {
	for want, run := range map[string]func(*check.Input){
		"Identity: must hold at least one": func(in *check.Input) { CheckSpec(in, false, nil, nil) },
		"another value in Identity":        func(in *check.Input) { CheckSpec(in, false, Set{"a": "1"}, Set{"a": "2"}) },
		`Identity: key "stackit-a"`:        func(in *check.Input) { CheckSpec(in, false, Set{"stackit-a": ""}, nil) },
		`L value of "a"`:                   func(in *check.Input) { Check(in, "L", Set{"a": "b/c"}) },
		"would be one key":                 func(in *check.Input) { CheckForBalancer(in, "L", Set{"a/b": "", "a.b": ""}) },
	} {
		var in check.Input
		run(&in)
		assert.ErrorContains(t, in.Err(), want)
	}
}

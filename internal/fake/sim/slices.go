package sim

import "slices"

// mapSlice returns the result of f for each row. The result is never nil, so it
// encodes as a list.
func mapSlice[T, V any](rows []T, f func(T) V) []V {
	out := make([]V, len(rows))
	for i, r := range rows {
		out[i] = f(r)
	}
	return out
}

// without returns a copy of s that lacks v.
func without[S ~[]E, E comparable](s S, v E) S {
	return slices.DeleteFunc(slices.Clone(s), func(e E) bool { return e == v })
}

// with returns s with v at its end, unless it holds v already.
func with[S ~[]E, E comparable](s S, v E) S {
	if slices.Contains(s, v) {
		return s
	}
	return append(slices.Clip(s), v)
}

package main

// mapSlice returns the result of f for each element of in. It never returns nil, which
// would be null in JSON.
func mapSlice[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i, v := range in {
		out[i] = f(v)
	}
	return out
}

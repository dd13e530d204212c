package labels

// An Index finds things by their labels without scanning them all. Make one with Index[T]{}.
type Index[T comparable] map[label]map[T]Set

type label struct{ key, value string }

// Add adds a thing. It keeps labels, which must not change until the thing is removed.
func (index Index[T]) Add(thing T, labels Set) {
	for key, value := range labels {
		l := label{key, value}
		if index[l] == nil {
			index[l] = map[T]Set{}
		}
		index[l][thing] = labels
	}
}

// Remove removes a thing that was added with these labels.
func (index Index[T]) Remove(thing T, labels Set) {
	for key, value := range labels {
		l := label{key, value}
		delete(index[l], thing)
		if len(index[l]) == 0 {
			delete(index, l)
		}
	}
}

// Matching returns the things that carry all the labels, in no order. An empty
// set matches nothing.
func (index Index[T]) Matching(want Set) (found []T) {
	var fewest map[T]Set
	for key, value := range want {
		candidates := index[label{key, value}]
		if len(candidates) == 0 {
			return nil
		}
		if fewest == nil || len(candidates) < len(fewest) {
			fewest = candidates
		}
	}
	for thing, labels := range fewest {
		if Contain(labels, want) {
			found = append(found, thing)
		}
	}
	return found
}

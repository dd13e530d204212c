package stackit

// A labelIndex finds things by their labels without a scan of them all.
type labelIndex[T comparable] map[label]map[T]Labels

type label struct{ key, value string }

// add keeps labels, which must not change until the thing is removed.
func (index labelIndex[T]) add(thing T, labels Labels) {
	for key, value := range labels {
		l := label{key, value}
		if index[l] == nil {
			index[l] = map[T]Labels{}
		}
		index[l][thing] = labels
	}
}

func (index labelIndex[T]) remove(thing T, labels Labels) {
	for key, value := range labels {
		l := label{key, value}
		if delete(index[l], thing); len(index[l]) == 0 {
			delete(index, l)
		}
	}
}

// matching returns the things that carry all the labels, in no order. No labels
// match nothing.
func (index labelIndex[T]) matching(want Labels) (found []T) {
	var fewest map[T]Labels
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
		if labels.has(want) {
			found = append(found, thing)
		}
	}
	return found
}

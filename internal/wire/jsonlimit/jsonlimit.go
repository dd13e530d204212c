// Package jsonlimit refuses JSON that would decode into far more memory than it takes as text.
// Three bytes of an empty object become a struct of hundreds.
package jsonlimit

import "fmt"

// The limits leave room for a list of 50,000 servers with their NICs.
const (
	maxDepth = 32
	// maxItems limits the members of one array or object.
	maxItems   = 100_000
	maxObjects = 300_000
	maxValues  = 2_000_000

	// Beyond the first few thousand, objects and values must be no denser than in the APIs'
	// own documents, where the densest is a list of load balancer targets.
	freeObjects    = 2_000
	bytesPerObject = 32
	freeValues     = 20_000
	bytesPerValue  = 8
)

// Check returns an error that names the first limit which text is past. It makes one pass and
// allocates nothing. It does not check that text is valid JSON.
func Check(text []byte) error { return new(Total).Add(text) }

// A Total holds texts that are kept together, such as the pages of a list, to the limits of one.
type Total struct{ objects, values, size int }

// Add is [Check] for text together with those added before. A text that is refused is not added.
func (t *Total) Add(text []byte) error {
	var items [maxDepth + 1]int
	var depth, spaces int
	objects := t.objects
	values := t.values
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = endOfString(text, i)
		case ' ', '\t', '\r', '\n':
			spaces++
		case '{', '[':
			if text[i] == '{' {
				objects++
			}
			depth++
			if depth > maxDepth {
				return fmt.Errorf("nested more than %d deep", maxDepth)
			}
			items[depth] = 1
			values++
		case '}', ']':
			depth = max(0, depth-1)
		case ',':
			values++
			items[depth]++
			if items[depth] > maxItems {
				return fmt.Errorf("more than %d items in one array or object", maxItems)
			}
		}
	}
	size := t.size + len(text) - spaces
	objectLimit := min(maxObjects, freeObjects+size/bytesPerObject)
	if objects > objectLimit {
		return fmt.Errorf("more than %d objects in %d bytes", objectLimit, size)
	}
	valueLimit := min(maxValues, freeValues+size/bytesPerValue)
	if values > valueLimit {
		return fmt.Errorf("more than %d values in %d bytes", valueLimit, size)
	}
	*t = Total{objects: objects, values: values, size: size}
	return nil
}

// endOfString returns the offset of the quote that closes the one at start, or one beyond the text.
func endOfString(text []byte, start int) int {
	i := start + 1
	for i < len(text) && text[i] != '"' {
		if text[i] == '\\' {
			i++
		}
		i++
	}
	return i
}

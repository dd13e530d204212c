package sim

import "slices"

// maxBodyBytes bounds the memory of the request bodies that are kept.
const maxBodyBytes = 16 << 20

// bodyLog holds the bodies of the latest write requests. They may hold user data, so they are
// no part of a [Call] or a dump.
type bodyLog struct {
	entries []loggedBody
	bytes   int
}

type loggedBody struct {
	op   string
	body []byte
}

func (l *bodyLog) add(op string, body []byte) {
	// The copy has no spare capacity, which the bound would not count.
	l.entries = append(l.entries, loggedBody{op, slices.Clone(body)})
	l.bytes += len(body)
	for l.bytes > maxBodyBytes {
		l.bytes -= len(l.entries[0].body)
		l.entries[0] = loggedBody{}
		l.entries = l.entries[1:]
	}
}

// Bodies returns copies of the kept bodies, oldest first: those of ops, or all if there are none.
func (c *Cloud) Bodies(ops []string) (bodies [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.bodies.entries {
		if len(ops) == 0 || slices.Contains(ops, e.op) {
			bodies = append(bodies, slices.Clone(e.body))
		}
	}
	return bodies
}

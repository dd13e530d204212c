package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// An Entry describes one resource of any kind. The dump and the page show entries, and faketest
// compares them. Its maps and slices must not be changed.
type Entry struct {
	Kind     string
	Scope    Scope
	ID, Name string
	Labels   Labels
	// IsInternal is set for what the cloud has made for itself.
	IsInternal bool
	// Holder is the ID of what it is attached to.
	Holder string
	// Addresses are those that it has. The cloud chooses them, so they differ between runs.
	Addresses []netip.Addr
	Details   []Detail
	// Parts exist only within it, as a rule or a pool does. They have no ID.
	Parts []Entry
}

// A Detail is one property of a resource. It has at least one value, and none is a secret.
type Detail struct {
	Name   string
	Values []string
	Use    Use
}

// A Use says who looks at a Detail.
type Use int

const (
	// Compared is shown, and must be the same in two runs. An ID or address counts as what has it.
	Compared Use = iota
	// Verbatim is Compared for an ID that is the same in every run.
	Verbatim
	// OnlyShown may differ between runs.
	OnlyShown
	// OnlyCompared is too long or too private to show.
	OnlyCompared
)

// Entries describes every resource that the project can see, oldest first within each kind.
func (p *Project) Entries() (entries []Entry) {
	for _, k := range kinds {
		for _, m := range k.all(p) {
			r := m.base()
			var fact Fact
			if !m.fillFact(&fact) {
				continue
			}
			e := Entry{Kind: k.name, Scope: k.scope, ID: r.id, Name: r.name, Labels: r.labels, IsInternal: r.internal, Holder: fact.Holder}
			m.describe(p, &e)
			entries = append(entries, e)
		}
	}
	return entries
}

// Shown returns the details that are for people to read, with the addresses.
func (e Entry) Shown() []Detail {
	e.Details = slices.DeleteFunc(slices.Clone(e.Details), func(d Detail) bool { return d.Use == OnlyCompared })
	addDetail(&e, OnlyShown, "addresses", e.Addresses...)
	return e.Details
}

// addDetail leaves out zero values, and a detail that has no other.
func addDetail[T comparable](e *Entry, use Use, name string, values ...T) {
	var zero T
	var texts []string
	for _, v := range values {
		if v != zero {
			texts = append(texts, fmt.Sprint(v))
		}
	}
	if len(texts) > 0 {
		e.Details = append(e.Details, Detail{Name: name, Values: texts, Use: use})
	}
}

func (e *Entry) addAddresses(addrs ...netip.Addr) {
	for _, addr := range addrs {
		if addr.IsValid() {
			e.Addresses = append(e.Addresses, addr)
		}
	}
}

// Pairs returns key=value for each entry of a map, in order.
func Pairs[V ~string | ~[]byte](m map[string]V) []string {
	return mapSlice(slices.Sorted(maps.Keys(m)), func(key string) string { return key + "=" + string(m[key]) })
}

// jsonOf returns a wire value as text, or "" if it is absent.
func jsonOf[T any](v *T) string {
	if v == nil {
		return ""
	}
	data, _ := json.Marshal(v) // The model stores only what it has decoded.
	return string(data)
}

package faketest

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

var (
	uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// addressPattern matches every IP address, and some other text.
	addressPattern = regexp.MustCompile(`\b\d+(\.\d+){3}\b|\b[0-9a-f]{4}(:[0-9a-f]{0,4}){2,7}\b`)
)

// title names a resource in a way that is the same in every run. A name or a label may hold
// another resource's ID, which is not.
func title(kind, name string, labels map[string]string) string {
	text := strings.TrimSpace(kind + " " + name)
	if len(labels) > 0 {
		text += " {" + strings.Join(sim.Pairs(labels), ",") + "}"
	}
	return uuidPattern.ReplaceAllString(text, "<ID>")
}

func truthOf(project *fake.Project) (truth sim.Truth) {
	p := sim.ProjectOf(project)
	p.Direct(func() { truth = p.Truth() })
	return truth
}

// entriesOf returns the resources that the user has made or seeded.
func entriesOf(project *fake.Project) (entries []sim.Entry) {
	p := sim.ProjectOf(project)
	p.Direct(func() { entries = p.Entries() })
	return slices.DeleteFunc(entries, func(e sim.Entry) bool { return e.IsInternal || e.Scope == sim.InCatalogue })
}

// A describer writes a line for each resource of a project and each of its parts, without the IDs and
// addresses that differ between runs.
type describer struct {
	// refs holds a short title for each ID, for other resources to refer by.
	refs map[string]string
	// holders holds the ref of what has each address.
	holders map[netip.Addr]string
	lines   []string
}

func describeProject(project *fake.Project) *describer {
	d := &describer{refs: map[string]string{}, holders: map[netip.Addr]string{}}
	entries := entriesOf(project)
	for _, e := range entries {
		ref := d.refOf(e)
		d.refs[e.ID] = ref
		for _, addr := range e.Addresses {
			d.holders[addr] = cmp.Or(d.holders[addr], ref)
		}
	}
	for _, e := range entries {
		d.add(title(e.Kind, e.Name, e.Labels), title(e.Kind, e.Name, nil), e)
	}
	slices.Sort(d.lines)
	return d
}

// refOf needs the ref of the entry's holder to be known.
func (d *describer) refOf(e sim.Entry) string {
	switch {
	case e.Kind == "nic" && d.refs[e.Holder] != "":
		// Its address is thought of as the server's.
		return d.refs[e.Holder]
	case e.Name == "":
		return title(e.Kind, "", e.Labels)
	}
	return title(e.Kind, e.Name, nil)
}

// add writes the lines of an entry. Those of its parts call it by ref.
func (d *describer) add(subject, ref string, e sim.Entry) {
	var details []string
	for _, detail := range e.Details {
		if detail.Use != sim.OnlyShown {
			details = append(details, d.describeDetail(detail))
		}
	}
	if len(details) > 0 {
		subject += ": " + strings.Join(details, ", ")
	}
	d.lines = append(d.lines, subject)
	for _, part := range e.Parts {
		partRef := title(part.Kind, withoutOwnAddress(part), nil) + " in " + ref
		d.add(partRef, partRef, part)
	}
}

// withoutOwnAddress returns an entry's name. A target is often named after its address.
func withoutOwnAddress(e sim.Entry) string {
	name := e.Name
	for _, addr := range e.Addresses {
		dashed := strings.ReplaceAll(addr.String(), ".", "-")
		name = strings.NewReplacer(addr.String(), "<IP>", dashed, "<IP>").Replace(name)
	}
	return name
}

func (d *describer) describeDetail(detail sim.Detail) string {
	values := slices.Clone(detail.Values)
	for i, value := range values {
		switch {
		case detail.Use == sim.Verbatim:
		case uuidPattern.MatchString(value) && d.refs[value] != "":
			values[i] = d.refs[value]
		default:
			values[i] = d.mask(value)
		}
	}
	slices.Sort(values)
	text := strings.Join(values, " and ")
	namesItself := detail.Name == "status" || strings.HasPrefix(text, detail.Name)
	if namesItself {
		return text
	}
	return detail.Name + " " + text
}

// describeState returns the lines of a user's text, with each ID and address named after its resource.
func (d *describer) describeState(text string) []string { return strings.Split(d.mask(text), "\n") }

// mask names each ID and address in a text after its resource.
func (d *describer) mask(text string) string {
	text = uuidPattern.ReplaceAllStringFunc(text, func(id string) string {
		return "<ID of " + cmp.Or(d.refs[id], "no resource") + ">"
	})
	return addressPattern.ReplaceAllStringFunc(text, func(match string) string {
		addr, err := netip.ParseAddr(match)
		if err != nil || d.holders[addr] == "" {
			return match
		}
		return "<address of " + d.holders[addr] + ">"
	})
}

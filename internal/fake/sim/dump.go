package sim

import (
	"fmt"
	"strings"
)

// Dump describes every resource, one to a line. It holds no user data or password.
func (c *Cloud) Dump() string {
	c.lock()
	defer c.mu.Unlock()
	var own, shared strings.Builder
	for i, p := range c.projects {
		fmt.Fprintf(&own, "project %s in %s\n", p.ID, p.Region)
		for _, e := range p.Entries() {
			isDefaultCatalogue := e.Scope == InCatalogue && e.IsInternal
			switch {
			case e.Scope == InProject:
				writeEntry(&own, "  ", e)
			case i == 0 && !isDefaultCatalogue:
				writeEntry(&shared, "  ", e)
			}
		}
	}
	if shared.Len() > 0 {
		own.WriteString("all projects\n" + shared.String())
	}
	return own.String()
}

func writeEntry(out *strings.Builder, indent string, e Entry) {
	out.WriteString(indent + strings.TrimSpace(e.Kind+" "+e.ID))
	if e.Name != "" && e.Name != e.ID {
		fmt.Fprintf(out, " %q", e.Name)
	}
	for _, d := range e.Shown() {
		fmt.Fprintf(out, " %s=%s", d.Name, strings.Join(d.Values, ","))
	}
	if len(e.Labels) > 0 {
		fmt.Fprintf(out, " {%s}", strings.Join(Pairs(e.Labels), ","))
	}
	if e.IsInternal {
		out.WriteString(" (the cloud's own)")
	}
	out.WriteByte('\n')
	for _, part := range e.Parts {
		writeEntry(out, indent+"  ", part)
	}
}

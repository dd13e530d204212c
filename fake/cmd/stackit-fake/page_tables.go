package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/fake"
)

// A table shows the newest of Total items, newest first. Its cells are plain text.
type table struct {
	Title   string
	Columns []string
	Rows    [][]string
	Total   int
}

// newTable makes a table of items, which are oldest first.
func newTable[T any](title string, columns []string, items []T, row func(T) []string) table {
	rows := mapSlice(items[max(0, len(items)-maxPageRows):], row)
	slices.Reverse(rows)
	return table{Title: title, Columns: columns, Rows: rows, Total: len(items)}
}

func faultTable(faults []faultState) table {
	return newTable("Active faults", []string{"Effect", "Operation", "Resource", "When", "Applied", "Message"}, faults, func(f faultState) []string {
		effect := lines(f.Effect, ifSet(f.Status, strconv.Itoa(f.Status)), f.Duration)
		when := lines(ifSet(f.WritesOnly, "writes only"), ifSet(f.AfterCommit, "after commit"),
			ifSet(f.Skip, fmt.Sprint("skip ", f.Skip)), ifSet(f.Probability, fmt.Sprint("probability ", f.Probability)))
		applied := strconv.Itoa(f.Applied) + ifSet(f.Count, fmt.Sprint(" of ", f.Count))
		return []string{strings.ReplaceAll(effect, "\n", " "), cmp.Or(string(f.Op), "any"), cmp.Or(f.Resource, "any"), cmp.Or(when, "always"), applied, f.Message}
	})
}

func callTable(calls []fake.Call) table {
	return newTable("Recent calls", []string{"Time (UTC)", "Operation", "Status", "Request"}, calls, func(c fake.Call) []string {
		status := cmp.Or(ifSet(c.Status, strconv.Itoa(c.Status)), "no reply") + ifSet(c.Faulted, ", fault"+ifSet(c.Committed, ", committed"))
		return []string{c.Time.UTC().Format(time.TimeOnly + ".000"), cmp.Or(string(c.Op), "unknown"), status, c.Method + " " + c.Path}
	})
}

// resourceTables returns a table for each kind of which the project has a resource.
func resourceTables(p projectState) []table {
	columns := func(own ...string) []string { return slices.Concat([]string{"Name and ID"}, own, []string{"Labels"}) }
	tables := []table{
		newTable("Servers", columns("Status", "Type", "Zone", "Addresses"), p.Servers, func(s serverState) []string {
			return s.row(lines(s.Status, s.ErrorMessage), s.MachineType, s.Zone, linesOf(s.IPs))
		}),
		newTable("Load balancers", columns("Status", "Addresses", "Pools"), p.LoadBalancers, func(lb loadBalancerState) []string {
			pools := mapSlice(lb.Pools, func(p poolState) string { return fmt.Sprintf("%s:%d, targets: %d", p.Name, p.Port, len(p.Targets)) })
			return lb.row(lines(lb.Status, lines(lb.Problems...)), linesOf(validAddrs(lb.ExternalIP, lb.PrivateIP)), lines(pools...))
		}),
		newTable("Networks", columns("Status", "Prefixes"), p.Networks, func(n networkState) []string {
			return n.row(n.Status, linesOf(n.Prefixes))
		}),
		newTable("NICs", columns("Addresses", "Server"), p.NICs, func(n nicState) []string {
			return n.row(linesOf(n.IPs), n.ServerID)
		}),
		newTable("Volumes", columns("Status", "GB", "Zone", "Server"), p.Volumes, func(v volumeState) []string {
			return v.row(v.Status, strconv.Itoa(v.SizeGB), v.Zone, v.ServerID)
		}),
		newTable("Security groups", columns("Rules"), p.SecurityGroups, func(g securityGroupState) []string {
			return g.row(strconv.Itoa(len(g.Rules)))
		}),
		newTable("Public IPs", columns("Address", "NIC"), p.PublicIPs, func(ip publicIPState) []string {
			return ip.row(ip.IP.String(), ip.NICID)
		}),
	}
	return slices.DeleteFunc(tables, func(t table) bool { return t.Total == 0 })
}

// row returns the cells of a resource: those of its kind, between its name and its labels.
func (r resourceState) row(own ...string) []string {
	labels := mapSlice(slices.Sorted(maps.Keys(r.Labels)), func(key string) string { return key + "=" + r.Labels[key] })
	return slices.Concat([]string{lines(r.Name, r.ID)}, own, []string{lines(labels...)})
}

// ifSet returns text, or "" if v is zero.
func ifSet[T comparable](v T, text string) string {
	if v == *new(T) {
		return ""
	}
	return text
}

// lines puts each text that is not empty on a line of its own.
func lines(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), "\n")
}

func linesOf[T fmt.Stringer](values []T) string { return lines(mapSlice(values, T.String)...) }

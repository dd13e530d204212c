package conformance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

const groupsPath = "/security-groups"

func nicsPath(networkID string) string { return "/networks/" + networkID + "/nics" }
func rulesPath(groupID string) string  { return groupsPath + "/" + groupID + "/rules" }

func ruleBody() object {
	return object{"direction": "ingress", "protocol": "tcp", "ipRange": "192.0.2.77/24", "portRange": object{"min": 1, "max": 65535}}
}

func networkProbes() []testCase {
	return []testCase{
		probe("networks/create_is_202_then_CREATED", specified, "202, CREATED", networkCreation),
		probe("networks/right_after_an_update", assumed, "new values", func(t *scope) string { return networkUpdateAnswers(t).meanwhile }),
		probe("networks/order_of_nameservers", assumed, "kept", func(t *scope) string { return networkUpdateAnswers(t).order }),
		probe("networks/hold_nics_of_their_own", specified, "gateway, metadata", func(t *scope) string {
			own := slices.DeleteFunc(t.get(nicsPath(t.sharedNetwork().ID)).ok(t).list("items"), func(nic value) bool {
				return nic.text("type") != "gateway" && nic.text("type") != "metadata"
			})
			return distinct(own, "type")
		}),
		probe("nics/allowed_addresses_are_replaced_whole", reliedOn, "100.64.1.0/24, 100.64.2.3", func(t *scope) string {
			return distinct(allowedAfter(t, []string{"100.64.1.0/24", "100.64.2.3"}).list())
		}),
		probe("nics/cleared_addresses_read_as_null", reliedOn, "null", func(t *scope) string {
			return cmp.Or(allowedAfter(t, []string{}).text(), "null")
		}),

		probe("groups/default_rules", reliedOn, "egress: IPv4, IPv6", func(t *scope) string {
			rules := t.get(rulesPath(groups.ready(t, "group").ID)).ok(t).list("items")
			return distinct(rules, "direction") + ": " + distinct(rules, "ethertype")
		}),
		probe("groups/deleting_one_removes_rules_that_name_it", reliedOn, "gone", func(t *scope) string {
			rules := rulesPath(groups.ready(t, "group").ID)
			remote := groups.ready(t, "remote").ID
			rule := t.post(rules, object{"direction": "ingress", "remoteSecurityGroupId": remote}).ok(t)
			t.delete(groupsPath + "/" + remote).ok(t)
			return t.goneOrKept(rules + "/" + rule.id())
		}),
		probe("groups/range_is_stored_masked", reliedOn, "192.0.2.0/24", func(t *scope) string { return cmp.Or(storedRule(t).text("ipRange"), "null") }),
		probe("groups/all_ports_read_as_null", reliedOn, "null", func(t *scope) string { return cmp.Or(storedRule(t).text("portRange"), "null") }),
		probe("groups/protocol_reads_as_an_object", reliedOn, "name, number", func(t *scope) string {
			return storedRule(t).at("protocol").presentFields("name", "number")
		}),

		probe("publicips/have_no_name", observed, "ip", func(t *scope) string {
			return t.get("/public-ips/"+publicIPs.ready(t, "ip").ID).ok(t).presentFields("ip", "name")
		}),
		probe("publicips/null_detaches", observed, "detached", func(t *scope) string {
			id := publicIPs.ready(t, "ip").ID
			t.attachPublicIP(id, nics.ready(t, "nic").ID).ok(t)
			t.patch("/public-ips/"+id, object{"networkInterface": nil}).ok(t)
			return ifElse(t.get("/public-ips/"+id).ok(t).text("networkInterface") == "", "detached", "attached")
		}),
	}
}

// distinct returns the items' distinct values at a path, sorted and joined by
// commas, or "none".
func distinct(items []value, path ...string) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.text(path...))
	}
	slices.Sort(texts)
	return cmp.Or(strings.Join(slices.Compact(texts), ", "), "none")
}

func networkCreation(t *scope) string {
	created, status := t.createTimed(profile.NetworkTime, "/networks", object{"name": t.named("raw"), "ipv4": object{"prefixLength": 28}})
	return fmt.Sprint(created.status, ", ", status)
}

// updateAnswers are about a network that is given other nameservers.
type updateAnswers struct{ meanwhile, order string }

func networkUpdateAnswers(t *scope) updateAnswers {
	return fixture(t, "nameservers", func(t *scope) (a updateAnswers) {
		path := "/networks/" + networks.ready(t, "network").ID
		// They are in neither ascending nor descending order.
		sent := []value{{"192.0.2.2"}, {"192.0.2.3"}, {"192.0.2.1"}}
		isNew := func(network reply) bool { return distinct(network.list("ipv4", "nameservers")) == distinct(sent) }
		t.patch(path, object{"ipv4": object{"nameservers": []any{sent[0].v, sent[1].v, sent[2].v}}}).ok(t)

		network := t.get(path).ok(t)
		a.meanwhile = ifElse(network.text("status") == "UPDATING", "UPDATING with ", "") + ifElse(isNew(network), "new values", "old values")
		t.eventually("the network is updated", func() bool {
			network = t.get(path).ok(t)
			return network.text("status") != "UPDATING" && isNew(network)
		})
		a.order = ifElse(slices.Equal(network.list("ipv4", "nameservers"), sent), "kept", "changed")
		return a
	})
}

// allowedAfter returns a NIC's allowed addresses after a write over an earlier one.
func allowedAfter(t *scope, addresses []string) value {
	nic := nics.ready(t, "nic")
	path := nicsPath(nic.NetworkID) + "/" + nic.ID
	t.patch(path, object{"allowedAddresses": []string{"100.64.0.0/24"}}).ok(t)
	t.patch(path, object{"allowedAddresses": addresses}).ok(t)
	return t.get(path).ok(t).at("allowedAddresses")
}

// storedRule creates a rule from ruleBody, and returns it as the API reads it
// back.
func storedRule(t *scope) reply {
	return fixture(t, "rule", func(t *scope) reply {
		rules := rulesPath(groups.ready(t, "group").ID)
		return t.get(rules + "/" + t.post(rules, ruleBody()).ok(t).id()).ok(t)
	})
}

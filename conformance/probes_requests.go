package conformance

import "strings"

// requestProbes ask about the status of a write. Power actions, resizes and affinity
// groups have no probe that runs: see untestedClaims.
func requestProbes() []testCase {
	return []testCase{
		probe("requests/id_begins_with_req", specified, "req-", func(t *scope) string {
			id := t.get("/servers/" + unusedID()).header.Get("X-Request-Id")
			return ifElse(strings.HasPrefix(id, "req-"), "req-", "another form")
		}),
		probe("requests/unknown_id", assumed, "404", func(t *scope) string {
			return t.outcomeWithNote(t.get("/requests/req-" + strings.ReplaceAll(unusedID(), "-", "")))
		}),
		probe("requests/create_of_a_nic", assumed, "NIC CREATE", func(t *scope) string {
			created := t.create("/networks/"+t.sharedNetwork().ID+"/nics", object{"name": t.named("nic")}).ok(t)
			status := t.get("/requests/" + created.header.Get("X-Request-Id"))
			return ifElse(status.accepted(), status.text("requestType")+" "+status.text("requestAction"), status.outcome())
		}),
	}
}

package conformance

import "strings"

// requestProbes ask about the status of a write.
func requestProbes() []testCase {
	return []testCase{
		probe("requests/id_begins_with_req", specified, "req-", func(t *scope) string {
			id := t.get("/servers/" + unusedID()).header.Get("X-Request-Id")
			return ifElse(strings.HasPrefix(id, "req-"), "req-", "another form")
		}),
		probe("requests/unknown_id", assumed, "404", func(t *scope) string {
			return t.outcomeWithNote(t.get("/requests/req-" + strings.ReplaceAll(unusedID(), "-", "")))
		}),
		probe("requests/id_of_a_read", assumed, "404", func(t *scope) string {
			return t.requestStatus(t.get("/networks/" + t.sharedNetwork().ID).ok(t)).outcome()
		}),
		probe("requests/refused_write", assumed, "FAILED", func(t *scope) string {
			status := t.requestStatus(t.delete("/volumes/" + unusedID()))
			return ifElse(status.accepted(), status.text("status"), status.outcome())
		}),
		probe("requests/create_of_a_nic", assumed, "NIC CREATE", func(t *scope) string {
			created := t.create("/networks/"+t.sharedNetwork().ID+"/nics", object{"name": t.named("nic")}).ok(t)
			status := t.requestStatus(created)
			return ifElse(status.accepted(), status.text("requestType")+" "+status.text("requestAction"), status.outcome())
		}),
	}
}

// requestStatus asks for the status of the request that had this reply.
func (t *scope) requestStatus(r reply) reply {
	return t.get("/requests/" + r.header.Get("X-Request-Id"))
}

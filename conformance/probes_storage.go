package conformance

import (
	"fmt"
	"slices"
)

func storageProbes() []testCase {
	return []testCase{
		probe("networks/routed_one_has_an_egress_address", reliedOn, "ipv4.publicIp", func(t *scope) string {
			return t.get("/networks/" + t.sharedNetwork().ID).ok(t).presentFields("ipv4.publicIp")
		}),
		probe("networks/isolated_one_has_an_egress_address", reliedOn, "202, ipv4.publicIp", isolatedRoute),
		probe("networks/egress_address_is_no_public_ip", assumed, "not listed", func(t *scope) string {
			egress := t.get("/networks/"+t.sharedNetwork().ID).ok(t).text("ipv4", "publicIp")
			if egress == "" {
				t.skip("the network has no egress address")
			}
			listed := slices.ContainsFunc(t.get("/public-ips").ok(t).list("items"), func(ip value) bool { return ip.text("ip") == egress })
			return ifElse(listed, "listed", "not listed")
		}),
		probe("volumes/attach_ends_ATTACHED_and_detach_AVAILABLE", reliedOn, "ATTACHED to it, AVAILABLE", func(t *scope) string {
			return volumeAttachmentAnswers(t).states
		}),
		probe("volumes/first_status_of_an_attach", assumed, "ATTACHING", func(t *scope) string { return volumeAttachmentAnswers(t).atFirst }),
		probe("volumes/detaching_one_that_is_not_attached", assumed, "404", func(t *scope) string { return volumeAttachmentAnswers(t).secondDetach }),
		probe("volumes/resize_to_the_same_size", assumed, "400", func(t *scope) string {
			return t.post("/volumes/"+volumes.ready(t, "volume").ID+"/resize", object{"size": 1}).outcome()
		}),
	}
}

// isolatedRoute creates a network through the route for isolated ones, which has no list of its own.
func isolatedRoute(t *scope) string {
	created := t.post("/isolated-network", t.labelled(object{"name": t.named("raw"), "ipv4": object{"prefix": "10.253.0.0/28"}})).ok(t)
	t.eventually("what was created is listed", func() bool { return t.isListed("/networks", created.id()) })
	must(t.client.WaitNetworkReady(t.ctx, created.id()))
	return fmt.Sprint(created.status, ", ", t.get("/networks/"+created.id()).ok(t).presentFields("ipv4.publicIp"))
}

// attachmentAnswers are about a volume that is attached to the shared server and detached again.
type attachmentAnswers struct{ atFirst, states, secondDetach string }

func volumeAttachmentAnswers(t *scope) attachmentAnswers {
	return fixture(t, "attachment", func(t *scope) (a attachmentAnswers) {
		server := t.sharedServer()
		id := volumes.ready(t, "data").ID
		attachment := "/servers/" + server.ID + "/volume-attachments/" + id
		// leaves returns the volume once it is in none of the states.
		leaves := func(states ...string) (volume reply) {
			t.eventually(fmt.Sprint("the volume leaves ", states), func() bool {
				volume = t.get("/volumes/" + id).ok(t)
				return !slices.Contains(states, volume.text("status"))
			})
			return volume
		}

		t.put(attachment, object{"deleteOnTermination": false}).ok(t)
		first := leaves("AVAILABLE").text("status")
		a.atFirst = ifElse(first == "ATTACHED", "", first)
		attached := leaves("AVAILABLE", "RESERVED", "ATTACHING")
		t.delete(attachment).ok(t)
		detached := leaves("ATTACHED", "DETACHING")
		a.states = attached.text("status") + ifElse(attached.text("serverId") == server.ID, " to it, ", " without its serverId, ") + detached.text("status")
		a.secondDetach = t.delete(attachment).outcome()
		return a
	})
}

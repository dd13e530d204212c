package conformance

import "cmp"

func storageProbes() []testCase {
	return []testCase{
		probe("networks/routed_one_has_an_egress_address", reliedOn, "ipv4.publicIp", func(t *scope) string {
			return t.get("/networks/" + t.sharedNetwork().ID).ok(t).presentFields("ipv4.publicIp")
		}),
		probe("volumes/report_encrypted", reliedOn, "encrypted", func(t *scope) string {
			return t.get("/volumes/" + volumes.ready(t, "volume").ID).ok(t).presentFields("encrypted")
		}),
		probe("volumes/clone_has_its_sources_size", reliedOn, "1", func(t *scope) string {
			source := object{"type": "volume", "id": volumes.ready(t, "source").ID}
			path := "/volumes/" + t.create("/volumes", object{"availabilityZone": t.Zone, "source": source}).ok(t).id()
			// Neither volume may be deletable until the copy is complete.
			t.eventually("the clone is available", func() bool { return t.get(path).text("status") == "AVAILABLE" })
			return cmp.Or(t.get(path).ok(t).text("size"), "null")
		}),
		probe("volumes/resize_to_the_same_size", assumed, "400", func(t *scope) string {
			return t.post("/volumes/"+volumes.ready(t, "volume").ID+"/resize", object{"size": 1}).outcome()
		}),
	}
}

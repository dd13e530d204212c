package conformance

func storageProbes() []testCase {
	return []testCase{
		probe("networks/routed_one_has_an_egress_address", reliedOn, "ipv4.publicIp", func(t *scope) string {
			return t.get("/networks/" + t.sharedNetwork().ID).ok(t).presentFields("ipv4.publicIp")
		}),
		probe("volumes/resize_to_the_same_size", assumed, "400", func(t *scope) string {
			return t.post("/volumes/"+volumes.ready(t, "volume").ID+"/resize", object{"size": 1}).outcome()
		}),
	}
}

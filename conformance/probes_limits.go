package conformance

import "regexp"

// maxVolumeGB is the largest size that the API's schema allows.
const maxVolumeGB = 16000

// quotaWords tell a refusal for lack of quota from one of the request itself.
var quotaWords = regexp.MustCompile(`(?i)quota|limitexceeded|too large`)

func limitProbes() []testCase {
	return []testCase{
		probe("errors/volume_quota_status", assumed, "413", volumeOverQuota),
		probe("lists/balancers_fit_one_page", assumed, "one page", func(t *scope) string { return balancerLifeAnswers(t).defaultPage }),
		probe("balancers/list_before_the_first_one", assumed, "accepted", func(t *scope) string {
			list := listBeforeFirstBalancer(t)
			if len(list.list("loadBalancers")) > 0 {
				t.skip("it needs a project without load balancers")
			}
			return t.outcomeWithNote(list)
		}),
	}
}

// volumeOverQuota asks for one volume that is larger than the project's whole
// quota. That is refused whatever is in use, so it takes nothing from other users.
func volumeOverQuota(t *scope) string {
	limit, _ := t.get("/quotas").ok(t).at("quotas", "gigabytes", "limit").v.(float64)
	if limit <= 0 || limit >= maxVolumeGB {
		t.skip("it needs a quota of gigabytes that one volume can exceed")
	}
	r := t.create("/volumes", object{"name": t.named("raw"), "availabilityZone": t.Zone, "size": int(limit) + 1})
	t.note = r.message()
	return r.outcome() + ifElse(r.accepted() || r.outcome() == "413" || quotaWords.MatchString(r.message()), "", " for another reason")
}

// listBeforeFirstBalancer returns the list of load balancers as it was before the
// run made one. Whatever creates one calls it first.
func listBeforeFirstBalancer(t *scope) reply {
	return fixture(t, "first-list", func(t *scope) reply { return t.get(balancersPath) })
}

package conformance

import "slices"

// A grade says how strong the evidence for a claim about the real API is.
type grade string

const (
	// observed is in a public report or in the log of a real run.
	observed grade = "observed"
	// reliedOn is depended on by a STACKIT provider in production.
	reliedOn grade = "relied on"
	// specified is only in the OpenAPI files.
	specified grade = "specified"
	// edge was seen at the gateway of other STACKIT APIs.
	edge grade = "edge"
	// assumed is an inference. A backend may differ without failing.
	assumed grade = "assumed"
	// contested is a claim on which STACKIT's own clients disagree.
	contested grade = "contested"
)

// allowsDifference reports whether a backend may answer otherwise than the fake
// without failing the run.
func (g grade) allowsDifference() bool { return g == assumed || g == contested }

const probePrefix = "probe/"

// probe returns a case that checks one claim about the API. ask sends the
// requests, and returns what it observed as a short text: the answer. fake is
// the fake's answer under its default assumptions, which this package's tests
// verify. An empty answer means that the state in question was never seen, and
// skips the case.
func probe(name string, g grade, fake string, ask func(*scope) string) testCase {
	return testCase{name: probePrefix + name, grade: g, fake: fake, run: func(t *scope) {
		t.answer = ask(t)
		if t.answer == "" {
			t.skip(tooFast)
		}
	}}
}

func allProbes() []testCase {
	return slices.Concat(errorProbes(), serverProbes(), requestProbes(), diskProbes(), labelProbes(), networkProbes(), storageProbes(),
		balancerProbes(), secretProbes(), updateProbes(), limitProbes(), untestedClaims())
}

// untestedClaims returns a skipped case for each claim that no probe tests, so
// that the report shows what a run has not checked.
func untestedClaims() (cases []testCase) {
	const (
		needsFault  = "it needs fault injection"
		harmsOthers = "it would take resources from the project's other users"
		needsServer = "it needs a server of its own, and one more would not fit the run's time"
		noLabels    = "a killed run would leave a group without labels"
	)
	for _, claim := range []struct {
		name   string
		grade  grade
		reason string
	}{
		{"errors/project_not_enabled_is_404", observed, "it needs a project that is not enabled in the region"},
		{"errors/service_not_enabled_is_403", observed, "it needs a project without the load balancer service"},
		{"errors/no_capacity_ends_in_ERROR", reliedOn, "it needs a full zone"},
		{"errors/quota_message", reliedOn, harmsOthers},
		{"errors/quota_statuses", assumed, harmsOthers},
		{"errors/balancer_quota_is_429", specified, harmsOthers},
		{"errors/rate_limit_is_429", edge, "it would flood the API"},
		{"errors/gateway_pages_and_resets", edge, needsFault},
		{"errors/revoked_key_is_400", edge, "it would revoke the run's own key"},
		{"servers/boot_volume_survives_by_default", observed, "a killed run would leave a volume without labels"},
		{"servers/boot_volume_may_outlive_it", assumed, "it happens now and then, so no number of deletes can refute it"},
		{"balancers/READY_before_its_address", reliedOn, "it happens now and then, so no number of creates can refute it"},
		{"servers/delete_may_end_in_ERROR", assumed, needsFault},
		{"servers/resize_shows_RESIZING", reliedOn, "it needs a second machine type"},
		{"servers/stopping_a_stopped_one_is_409", assumed, "it would stop a server that other cases share"},
		{"servers/stop_deallocate_start_and_reboot", specified, needsServer},
		{"servers/resize_to_the_same_type_is_400", assumed, "if it were accepted, it would restart a server that other cases use"},
		{"servers/second_service_account_is_409", assumed, "it needs two service accounts that a server may be given"},
		{"servers/affinity_group_with_members_can_be_deleted", assumed, noLabels},
		{"servers/hard_affinity_across_zones_ends_in_ERROR", assumed, noLabels},
		{"keypairs/one_that_a_server_names_can_be_deleted", reliedOn, needsServer},
		{"keypairs/missing_name_comes_from_the_key", specified, "the clean-up may need the name, and would not know it beforehand"},
		{"credentials/quota_is_429", specified, harmsOthers},
		{"credentials/create_enables_the_service", assumed, "it needs a project without the load balancer service"},
		{"volumes/detaching_a_boot_volume_is_400", assumed, "if it were accepted, it would leave a volume without labels"},
		{"volumes/attach_to_a_booting_server_is_409", assumed, needsServer},
		{"volumes/snapshots_and_backups", assumed, "the sweep could not remove those of a killed run"},
		{"volumes/full_server_is_403", reliedOn, harmsOthers},
		{"servers/nic_order_varies", reliedOn, "no number of reads can refute it"},
		{"lists/balancer_page_expires_with_410", specified, "how long a page lasts is not known"},
		{"lists/empty_balancer_list_may_be_bare", specified, "it needs a project without load balancers"},
		{"balancers/static_address_may_be_attached", reliedOn, "one more load balancer would not fit the run's time"},
		{"balancers/sent_address_becomes_static", assumed, "a run that is stopped before it can label the new public IP would leave it"},
	} {
		cases = append(cases, testCase{name: probePrefix + claim.name, grade: claim.grade, run: func(t *scope) { t.skip(claim.reason) }})
	}
	return cases
}

// ifElse returns yes if the condition is true, and no otherwise.
func ifElse(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

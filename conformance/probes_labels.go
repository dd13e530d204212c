package conformance

import (
	"fmt"
	"strings"
)

func labelProbes() []testCase {
	label := func(key, value string) func(*scope) string {
		return func(t *scope) string { return t.outcomeWithNote(t.createGroup(object{key: value})) }
	}
	longest := strings.Repeat("x", 63)
	return []testCase{
		probe("labels/63_characters", specified, "accepted", label(longest, longest)),
		probe("labels/empty_value", specified, "accepted", label("a-b_c.d", "")),
		probe("labels/key_of_64_characters", specified, "400", label(longest+"x", "v")),
		probe("labels/value_of_64_characters", specified, "400", label("k", longest+"x")),
		probe("labels/punctuation_at_the_end", specified, "400", label("k", "v-")),
		probe("labels/reserved_prefix", specified, "400", label("stackit-k", "v")),
		probe("labels/slash_in_a_key", reliedOn, "accepted", label("example.com/k", "v")),
		probe("labels/patch_merges_and_null_removes", reliedOn, "kept, added", func(t *scope) string {
			path := groupsPath + "/" + t.createGroup(object{"kept": "v", "removed": "v"}).ok(t).id()
			// The scope's labels go along, so that it can be cleaned up whatever the answer.
			t.patch(path, t.labelled(object{"labels": object{"added": "v", "removed": nil}})).ok(t)
			return t.get(path).ok(t).at("labels").presentFields("kept", "added", "removed")
		}),

		probe("lists/selector_means_and", reliedOn, "1 of 2", func(t *scope) string {
			t.createGroup(object{"a": "1", "b": "1"}).ok(t)
			t.createGroup(object{"a": "1", "b": "2"}).ok(t)
			return fmt.Sprint(len(t.get(t.scopedListPath(groupsPath, "a=1", "b=2")).ok(t).list("items")), " of 2")
		}),
		probe("lists/selector_ending_in_a_comma", reliedOn, "400", func(t *scope) string {
			return t.outcomeWithNote(t.get(t.scopedListPath(groupsPath, "")))
		}),
		probe("lists/empty_one_has_items_and_no_pages", specified, "items", func(t *scope) string {
			return t.get(t.scopedListPath("/servers")).ok(t).presentFields("items", "nextPageId")
		}),
		probe("lists/balancers_come_in_pages", specified, "1 and a next page", func(t *scope) string { return balancerLifeAnswers(t).page }),
		probe("lists/no_creation_time_on_nics", specified, "none", func(t *scope) string {
			return t.get("/nics/" + nics.ready(t, "nic").ID).ok(t).presentFields("createdAt")
		}),
		probe("lists/no_creation_time_on_public_ips", specified, "none", func(t *scope) string {
			return t.get("/public-ips/" + publicIPs.ready(t, "ip").ID).ok(t).presentFields("createdAt")
		}),
		probe("lists/no_creation_time_on_balancers", specified, "none", func(t *scope) string {
			return t.get(balancerPath(t.readyBalancer().Name)).ok(t).presentFields("createdAt", "createTime")
		}),
	}
}

// createGroup makes the cheapest resource that has labels.
func (t *scope) createGroup(labels object) reply {
	return t.create(groupsPath, object{"name": t.named("raw"), "labels": labels})
}

package speccheck

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/stackit-machinery/machinery/internal/client/status"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// classified holds the values that the client has a meaning for, by schema and property.
var classified = map[string][]string{
	"Server.status":          slices.Sorted(maps.Keys(status.Servers)),
	"Server.powerStatus":     slices.Sorted(maps.Keys(status.Power)),
	"Volume.status":          slices.Sorted(maps.Keys(status.Volumes)),
	"Network.status":         slices.Sorted(maps.Keys(status.Networks)),
	"LoadBalancer.status":    slices.Sorted(maps.Keys(status.Balancers)),
	"LoadBalancerError.type": slices.Sorted(maps.Keys(status.Problems)),
}

// uninterpreted lists the statuses from which the client concludes nothing.
var uninterpreted = []string{
	"Backup.status", "Image.status", "NIC.status", "Project.status", "RegionalArea.status",
	"Request.status", "RequestResource.status", "ServerMaintenance.status", "Snapshot.status",
}

var (
	statusProperty = regexp.MustCompile(`(?i)(status|state)$`)
	// describedValue matches a value that a description lists.
	describedValue = regexp.MustCompile("`([A-Z][A-Z0-9_-]*)`")
	// limitWords match a text that may be about a quota.
	limitWords = regexp.MustCompile(`(?i)quota|limit|maximum|exceed|exhaust|capacity|insufficient|too many|no more`)
	// rateLimitText is the one such text that is known to be about something else.
	rateLimitText = regexp.MustCompile(`(?i)^too many requests\.?$`)
)

// unclassified describes each status and each quota text of the files that the client has
// no meaning for, and each status of the client's that the files lack.
func (a *api) unclassified() []string {
	var problems []string
	specified := a.statuses()
	for name, values := range specified {
		known, hasTable := classified[name]
		if !hasTable {
			problems = append(problems, name+" has no table, and is not listed as uninterpreted")
			continue
		}
		for _, value := range values {
			if !slices.Contains(known, value) {
				problems = append(problems, fmt.Sprintf("%s: %s has no meaning", name, value))
			}
		}
	}
	for name, known := range classified {
		for _, value := range known {
			if !slices.Contains(specified[name], value) {
				problems = append(problems, fmt.Sprintf("%s: %s is not in the files", name, value))
			}
		}
	}
	for _, text := range a.quotaTexts() {
		if !errors.Is(transport.Failure(sentinel.ErrFailed, text), sentinel.ErrResourceExhausted) {
			problems = append(problems, fmt.Sprintf("%q is not taken for exhaustion", text))
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}

// statuses returns the values of each status in a reply, apart from the uninterpreted ones.
func (a *api) statuses() map[string][]string {
	found := map[string][]string{}
	seen := map[*openapi3.T]bool{}
	for _, route := range a.routes {
		if seen[route.Spec] {
			continue
		}
		seen[route.Spec] = true
		for schemaName, schema := range route.Spec.Components.Schemas {
			if strings.HasSuffix(schemaName, "Payload") {
				continue
			}
			for propertyName, property := range propertiesOf(schema.Value) {
				name := schemaName + "." + propertyName
				isStatus := statusProperty.MatchString(propertyName) || classified[name] != nil
				if isStatus && !slices.Contains(uninterpreted, name) {
					found[name] = valuesOf(property.Value)
				}
			}
		}
	}
	return found
}

func propertiesOf(schema *openapi3.Schema) openapi3.Schemas {
	all := openapi3.Schemas{}
	maps.Copy(all, schema.Properties)
	for _, part := range schema.AllOf {
		maps.Copy(all, propertiesOf(part.Value))
	}
	return all
}

// valuesOf returns the values that a schema lists in any of three ways, as the client spells them.
func valuesOf(schema *openapi3.Schema) []string {
	var values []string
	extensible, _ := schema.Extensions["x-extensible-enum"].([]any)
	for _, value := range slices.Concat(schema.Enum, extensible) {
		values = append(values, strings.TrimPrefix(fmt.Sprint(value), "STATUS_"))
	}
	for _, match := range describedValue.FindAllStringSubmatch(schema.Description, -1) {
		values = append(values, strings.TrimPrefix(match[1], "STATUS_"))
	}
	for _, part := range slices.Concat(schema.AllOf, schema.OneOf, schema.AnyOf) {
		values = append(values, valuesOf(part.Value)...)
	}
	return values
}

// quotaTexts returns the descriptions and example messages of error replies that speak of a limit.
func (a *api) quotaTexts() []string {
	var texts []string
	for _, route := range a.routes {
		for code, response := range route.Operation.Responses.Map() {
			if !strings.HasPrefix(code, "2") {
				texts = append(texts, textsOf(response.Value)...)
			}
		}
	}
	slices.Sort(texts)
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool {
		return !limitWords.MatchString(text) || rateLimitText.MatchString(text)
	})
}

func textsOf(response *openapi3.Response) []string {
	var texts []string
	if response.Description != nil {
		texts = append(texts, *response.Description)
	}
	var examples []any
	for _, content := range response.Content {
		examples = append(examples, content.Example)
		for _, example := range content.Examples {
			examples = append(examples, example.Value.Value)
		}
	}
	for _, example := range examples {
		body, _ := example.(map[string]any)
		for _, value := range body {
			text, isText := value.(string)
			if isText {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

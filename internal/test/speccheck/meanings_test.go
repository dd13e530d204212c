package speccheck

import (
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryStatusAndQuotaTextIsClassified(t *testing.T) {
	assert.Empty(t, stackitAPI.unclassified())
	assert.NotEmpty(t, stackitAPI.quotaTexts())
}

func TestWhatTheClientDoesNotClassifyIsReported(t *testing.T) {
	edited, err := loadFromEnv()
	require.NoError(t, err)
	schemas := edited.routes[0].Spec.Components.Schemas
	balancerSchemas := edited.routes[len(edited.routes)-1].Spec.Components.Schemas

	schemas["ServerStatus"].Value.Description += " Also `HIBERNATING`."
	schemas["VolumeStatus"].Value.Extensions = map[string]any{"x-extensible-enum": []any{"ERROR_MELTING"}}
	schemas["PublicIp"].Value.Properties["state"] = openapi3.NewStringSchema().NewRef()
	schemas["Server"].Value.Properties["powerStatus"] = openapi3.NewStringSchema().WithEnum("RUNNING", "STOPPED", "ERROR").NewRef()
	problemType := balancerSchemas["LoadBalancerError"].Value.Properties["type"].Value
	problemType.Enum = append(problemType.Enum, "TYPE_NEW")
	refusal := openapi3.NewResponse().WithDescription("the limit of widgets is used up").WithJSONSchema(openapi3.NewObjectSchema())
	refusal.Content["application/json"].Example = map[string]any{"msg": "too many gadgets"}
	edited.routes[0].Operation.AddResponse(429, refusal)

	assert.Equal(t, []string{
		`"the limit of widgets is used up" is not taken for exhaustion`,
		`"too many gadgets" is not taken for exhaustion`,
		"LoadBalancerError.type: TYPE_NEW has no meaning",
		"PublicIp.state has no table, and is not listed as uninterpreted",
		"Server.powerStatus: CRASHED is not in the files",
		"Server.status: HIBERNATING has no meaning",
		"Volume.status: ERROR_MELTING has no meaning",
	}, edited.unclassified())
}

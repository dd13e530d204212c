module github.com/stackit-machinery/machinery/internal/test/speccheck

go 1.26.0

require (
	github.com/getkin/kin-openapi v0.153.0
	github.com/stackit-machinery/machinery v0.0.0
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/go-openapi/jsonpointer v0.22.5 // indirect
	github.com/go-openapi/swag/jsonname v0.25.5 // indirect
	github.com/golang-jwt/jwt/v5 v5.4.0 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/hashicorp/golang-lru/v2 v2.0.7 // indirect
	github.com/santhosh-tekuri/jsonschema/v6 v6.0.3 // indirect
	github.com/stackitcloud/stackit-sdk-go/core v0.27.2 // indirect
	github.com/stackitcloud/stackit-sdk-go/services/loadbalancer v1.15.1 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	go.yaml.in/yaml/v4 v4.0.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	golang.org/x/time v0.16.0 // indirect
)

replace github.com/stackit-machinery/machinery => ../../..

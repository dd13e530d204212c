package bench

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A model makes the calls that STACKIT's providers make for a machine, in plain HTTP.
type model struct {
	*world
	ids []string
}

const (
	mcmPoll     = 5 * time.Second
	capiRequeue = 15 * time.Second
)

type modelReply struct {
	ID, Status string
	Items      []struct{ ID, Name string }
}

// call returns false for 404.
func (m model) call(method, path string, body map[string]any) (reply modelReply, found bool) {
	var payload []byte
	if body != nil {
		var err error
		payload, err = json.Marshal(body)
		assert.NoError(m, err)
	}
	config := m.cloud.Config()
	target := config.Endpoints.IaaS + "/v2/projects/" + config.ProjectID + "/regions/" + config.Region + path
	req, err := http.NewRequestWithContext(m.Context(), method, target, bytes.NewReader(payload))
	assert.NoError(m, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := m.cloud.RoundTrip(req)
	if !assert.NoError(m, err) {
		return reply, false
	}
	defer func() { assert.NoError(m, resp.Body.Close()) }()
	if resp.StatusCode == http.StatusNotFound {
		return reply, false
	}
	if assert.Less(m, resp.StatusCode, 300, path) && (method == http.MethodGet || method == http.MethodPost) {
		assert.NoError(m, json.NewDecoder(resp.Body).Decode(&reply))
	}
	return reply, true
}

func (m model) get(path string) (modelReply, bool) { return m.call(http.MethodGet, path, nil) }

func (m model) findAndCreate(i int) {
	m.get("/servers?label_selector=" + url.QueryEscape(machineLabel+"="+name(i)))
	created, _ := m.call(http.MethodPost, "/servers", map[string]any{
		"name": name(i), "labels": stackit.Labels{machineLabel: name(i), classLabel: "workers"}, "machineType": fake.MachineType,
		"imageId": fake.ImageID, "networking": map[string]string{"networkId": m.networkID}, "userData": userData,
	})
	m.ids[i] = created.ID
}

func (m model) isActive(i int) bool {
	server, _ := m.get("/servers/" + m.ids[i])
	return server.Status == string(stackit.ServerStatusActive)
}

func (m model) mcmCreate(i int) time.Duration {
	for m.findAndCreate(i); !m.isActive(i); {
		time.Sleep(mcmPoll)
	}
	nics, _ := m.get("/servers/" + m.ids[i] + "/nics")
	m.call(http.MethodPatch, "/networks/"+m.networkID+"/nics/"+nics.Items[0].ID, map[string]any{"allowedAddresses": []string{podRange}})
	return 0
}

func (m model) mcmDelete(i int) time.Duration {
	for m.capiDelete(i); ; time.Sleep(mcmPoll) {
		if _, found := m.get("/servers/" + m.ids[i]); !found {
			return 0
		}
	}
}

func (m model) mcmDeleteMigrated(i int) time.Duration {
	m.mcmDelete(i)
	for _, path := range []string{"/networks/" + m.networkID + "/nics", "/volumes"} {
		listed, _ := m.get(path)
		for _, item := range listed.Items {
			if item.Name == name(i) {
				m.call(http.MethodDelete, path+"/"+item.ID, nil)
			}
		}
	}
	return 0
}

func (m model) capiCreate(i int) time.Duration {
	if m.ids[i] == "" {
		m.findAndCreate(i)
		return capiRequeue
	}
	active := m.isActive(i)
	if m.get("/servers/" + m.ids[i] + "/nics"); !active {
		return capiRequeue
	}
	return 0
}

// capiDelete does not wait for the server to go.
func (m model) capiDelete(i int) time.Duration {
	m.call(http.MethodDelete, "/servers/"+m.ids[i], nil)
	return 0
}

package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A model makes the calls that STACKIT's providers make for a machine, in plain HTTP. A 429 ends
// its call, and the controller begins that again.
type model struct {
	*world
	config    stackit.Config
	networkID string
	// repeatsRefused makes it the plain loop, which sends a refused request again after about a second.
	repeatsRefused bool
}

func newModel(w *world, p project) *model {
	return &model{world: w, config: p.Config(), networkID: p.networkID}
}

func modelled(w *world, p project) provider { return newModel(w, p) }

func plainLoop(w *world, p project) provider {
	m := newModel(w, p)
	m.repeatsRefused = true
	return m
}

const (
	mcmPoll     = 5 * time.Second
	capiRequeue = 15 * time.Second
)

var (
	errRefused  = errors.New("rate limited")
	errNotFound = errors.New("not found")
)

type modelReply struct {
	ID, Status string
	Items      []struct{ ID, Name string }
}

func (m *model) call(method, path string, body map[string]any) (reply modelReply, err error) {
	var payload []byte
	if body != nil {
		payload, err = json.Marshal(body)
		if err != nil {
			return reply, err
		}
	}
	for {
		reply, err = m.send(method, path, payload)
		if !m.repeatsRefused || !errors.Is(err, errRefused) {
			return reply, err
		}
		time.Sleep(time.Second/2 + rand.N(time.Second))
	}
}

func (m *model) send(method, path string, payload []byte) (reply modelReply, err error) {
	target := m.config.Endpoints.IaaS + "/v2/projects/" + m.config.ProjectID + "/regions/" + m.config.Region + path
	req, err := http.NewRequestWithContext(m.Context(), method, target, bytes.NewReader(payload))
	if err != nil {
		return reply, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := m.cloud.RoundTrip(req)
	if err != nil {
		return reply, err
	}
	defer func() { err = errors.Join(err, resp.Body.Close()) }()
	switch {
	case resp.StatusCode == http.StatusTooManyRequests:
		return reply, errRefused
	case resp.StatusCode == http.StatusNotFound:
		return reply, errNotFound
	case resp.StatusCode >= http.StatusMultipleChoices:
		return reply, fmt.Errorf("%s %s: %s", method, path, resp.Status)
	case method == http.MethodGet || method == http.MethodPost:
		err = json.NewDecoder(resp.Body).Decode(&reply)
	}
	return reply, err
}

func (m *model) get(path string) (modelReply, error) { return m.call(http.MethodGet, path, nil) }

func (m *model) findOrCreate(mc *machine) error {
	found, err := m.get("/servers?label_selector=" + url.QueryEscape(machineLabel+"="+mc.name))
	if err != nil {
		return err
	}
	if len(found.Items) > 0 {
		mc.serverID = found.Items[0].ID
		return nil
	}
	created, err := m.call(http.MethodPost, "/servers", map[string]any{
		"name": mc.name, "labels": mc.labels(), "machineType": fake.MachineType,
		"imageId": fake.ImageID, "networking": map[string]string{"networkId": m.networkID}, "userData": userData,
	})
	mc.serverID = created.ID
	return err
}

func (m *model) isActive(mc *machine) (bool, error) {
	server, err := m.get("/servers/" + mc.serverID)
	return server.Status == string(stackit.ServerStatusActive), err
}

func (m *model) create(mc *machine) error {
	if err := m.findOrCreate(mc); err != nil {
		return err
	}
	for {
		isActive, err := m.isActive(mc)
		if err != nil {
			return err
		}
		if isActive {
			break
		}
		time.Sleep(mcmPoll)
	}
	nics, err := m.get("/servers/" + mc.serverID + "/nics")
	if err != nil {
		return err
	}
	_, err = m.call(http.MethodPatch, "/networks/"+m.networkID+"/nics/"+nics.Items[0].ID, map[string]any{"allowedAddresses": []string{podRange}})
	return err
}

func (m *model) delete(mc *machine) error {
	err := m.capiDelete(mc)
	for err == nil {
		_, err = m.get("/servers/" + mc.serverID)
		if err == nil {
			time.Sleep(mcmPoll)
		}
	}
	if !errors.Is(err, errNotFound) {
		return err
	}
	if !mc.isMigrated {
		return nil
	}
	return errors.Join(m.deleteNamesakes("/networks/"+m.networkID+"/nics", mc), m.deleteNamesakes("/volumes", mc))
}

func (m *model) deleteNamesakes(path string, mc *machine) error {
	listed, err := m.get(path)
	for _, item := range listed.Items {
		if item.Name == mc.name {
			_, err = m.call(http.MethodDelete, path+"/"+item.ID, nil)
		}
	}
	return err
}

// capiCreate is one reconcile.
func (m *model) capiCreate(mc *machine) (again time.Duration, _ error) {
	if mc.serverID == "" {
		return capiRequeue, m.findOrCreate(mc)
	}
	isActive, err := m.isActive(mc)
	if err != nil {
		return 0, err
	}
	_, err = m.get("/servers/" + mc.serverID + "/nics")
	if isActive {
		return 0, err
	}
	return capiRequeue, err
}

// capiDelete does not wait for the server to go.
func (m *model) capiDelete(mc *machine) error {
	_, err := m.call(http.MethodDelete, "/servers/"+mc.serverID, nil)
	return err
}

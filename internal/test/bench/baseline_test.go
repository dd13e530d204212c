package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

// A driver is a way to bring machines up and down.
type driver interface {
	create(ctx context.Context, spec stackit.ServerSpec) (id string, err error)
	delete(ctx context.Context, id string) error
}

type library struct{ *stackit.Client }

func (l library) create(ctx context.Context, spec stackit.ServerSpec) (string, error) {
	server, _, err := l.EnsureServer(ctx, spec)
	if err == nil {
		server, err = l.WaitServerActive(ctx, server.ID)
	}
	if err != nil {
		return "", err
	}
	if len(server.NICs) == 0 {
		return "", errors.New("the server came without NICs")
	}
	return server.ID, nil
}

func (l library) delete(ctx context.Context, id string) error {
	return errors.Join(l.DeleteServer(ctx, id), l.WaitServerDeleted(ctx, id))
}

// baseline is the plain loop that a provider writes for itself, in raw HTTP.
type baseline struct{ stackit.Config }

const baselinePoll = 5 * time.Second

type baselineServer struct{ ID, Status string }

var errNotFound = errors.New("absent")

var errRefused = errors.New("rate limited")

// call repeats a refused request after about a second.
func (b baseline) call(ctx context.Context, method, path string, body map[string]any) (baselineServer, error) {
	for {
		if s, err := b.send(ctx, method, path, body); !errors.Is(err, errRefused) {
			return s, err
		}
		time.Sleep(time.Second/2 + rand.N(time.Second))
	}
}

func (b baseline) send(ctx context.Context, method, path string, body map[string]any) (s baselineServer, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return s, err
		}
	}
	target := b.Endpoints.IaaS + "/v2/projects/" + b.ProjectID + "/regions/" + b.Region + "/servers" + path
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(payload))
	if err != nil {
		return s, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := b.Transport.RoundTrip(req)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, resp.Body.Close()) }()
	switch resp.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return s, json.NewDecoder(resp.Body).Decode(&s)
	case http.StatusNoContent:
		return s, nil
	case http.StatusTooManyRequests:
		return s, errRefused
	case http.StatusNotFound:
		return s, errNotFound
	}
	return s, fmt.Errorf("%s %s: %s", method, path, resp.Status)
}

func (b baseline) create(ctx context.Context, spec stackit.ServerSpec) (string, error) {
	if _, err := b.call(ctx, http.MethodGet, "?label_selector="+url.QueryEscape(machineLabel+"="+spec.Name), nil); err != nil {
		return "", err
	}
	labels := maps.Clone(spec.Labels)
	maps.Copy(labels, spec.Identity)
	server, err := b.call(ctx, http.MethodPost, "", map[string]any{
		"name": spec.Name, "labels": labels, "machineType": spec.MachineType, "imageId": spec.ImageID,
		"networking": map[string]string{"networkId": spec.NetworkID}, "userData": spec.UserData,
	})
	for pause := time.Duration(0); err == nil && server.Status != "ACTIVE"; pause = baselinePoll {
		time.Sleep(pause)
		server, err = b.call(ctx, http.MethodGet, "/"+server.ID, nil)
	}
	if err == nil {
		_, err = b.call(ctx, http.MethodGet, "/"+server.ID+"/nics", nil)
	}
	return server.ID, err
}

func (b baseline) delete(ctx context.Context, id string) error {
	_, err := b.call(ctx, http.MethodDelete, "/"+id, nil)
	for pause := time.Duration(0); err == nil; pause = baselinePoll {
		time.Sleep(pause)
		_, err = b.call(ctx, http.MethodGet, "/"+id, nil)
	}
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

package speccheck

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A storageFlow sends the requests of the cluster's other controllers that the
// conformance suite does not, and records them.
type storageFlow struct {
	t         *testing.T
	cloud     *fake.Cloud
	transport http.RoundTripper
}

// start sends "METHOD /path", and returns the ID or reference in the reply. A path
// that does not begin with /v2 is within the project.
func (f storageFlow) start(status int, line, body string) string {
	f.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	if config := f.cloud.Config(); !strings.HasPrefix(path, "/v2") {
		path = fmt.Sprintf("/v2/projects/%s/regions/%s%s", config.ProjectID, config.Region, path)
	}
	req, err := http.NewRequestWithContext(f.t.Context(), method, "https://api.invalid"+path, strings.NewReader(body))
	require.NoError(f.t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := f.transport.RoundTrip(req)
	require.NoError(f.t, err)
	defer func() { _ = resp.Body.Close() }()
	require.Equal(f.t, status, resp.StatusCode, line)
	var made struct {
		ID         string
		Credential struct{ CredentialsRef string }
	}
	_ = json.NewDecoder(resp.Body).Decode(&made) // Many replies have no body.
	return made.ID + made.Credential.CredentialsRef
}

// finish is like start, and then lets the operation end.
func (f storageFlow) finish(status int, line, body string) string {
	f.t.Helper()
	defer f.cloud.Advance(time.Hour)
	return f.start(status, line, body)
}

// manage lists, reads and updates a resource.
func (f storageFlow) manage(collection, id, method, body string) {
	f.t.Helper()
	f.start(200, "GET "+collection, "")
	f.start(200, "GET "+collection+"/"+id, "")
	f.start(200, method+" "+collection+"/"+id, body)
}

func TestStorageAndAccountRoutesKeepToTheFiles(t *testing.T) {
	r, cloud := newRecorder(), fake.New(fake.Options{VolumeTime: time.Hour})
	f := storageFlow{t, cloud, r.tap(cloud)}
	const labels = `{"labels":{"a":"b"}}`

	network := f.start(202, "POST /isolated-network", `{"name":"shoot","dhcp":true,"ipv4":{"prefix":"10.1.0.0/24","nameservers":["192.0.2.53"]}}`)
	f.start(202, "PATCH /networks/"+network, `{"dhcp":false,"ipv4":{"nameservers":["192.0.2.54"]}}`)

	const keyPair = `{"name":"key","publicKey":"ssh-ed25519 YWJj"}`
	f.start(201, "POST /v2/keypairs", keyPair)
	f.start(409, "POST /v2/keypairs", keyPair)
	f.manage("/v2/keypairs", "key", "PATCH", labels)
	f.start(204, "DELETE /v2/keypairs/key", "")
	f.start(404, "GET /v2/keypairs/key", "")

	const login = `{"displayName":"lb","username":"user","password":"made-up"}`
	ref := f.start(200, "POST /credentials", login)
	f.manage("/credentials", ref, "PUT", login)
	f.start(200, "DELETE /credentials/"+ref, "")
	f.start(404, "GET /credentials/"+ref, "")

	withKey := fmt.Sprintf(`"encryptionParameters":
		{"kekKeyId":%[1]q,"kekKeyringId":%[1]q,"kekKeyVersion":1,"serviceAccount":"robot@example.com"}`, fake.ImageID)
	volume := f.finish(201, "POST /volumes", `{"availabilityZone":"eu01-1","size":1,`+withKey+`}`)
	attachments := "/servers/" + cloud.SeedServer(stackit.ServerSpec{NetworkID: network}).ID + "/volume-attachments"
	f.finish(202, "PUT "+attachments+"/"+volume, `{"deleteOnTermination":false}`)
	f.start(409, "PUT "+attachments+"/"+volume, "")
	f.manage(attachments, volume, "PATCH", `{"deleteOnTermination":true}`)
	f.start(202, "POST /volumes/"+volume+"/resize", `{"size":2}`)
	f.start(409, "DELETE "+attachments+"/"+volume, "")
	f.finish(409, "POST /volumes/"+volume+"/resize", `{"size":3}`)
	f.finish(204, "DELETE "+attachments+"/"+volume, "")

	snapshot := f.finish(201, "POST /snapshots", fmt.Sprintf(`{"name":"s","description":"d","volumeId":%q}`, volume))
	f.manage("/snapshots", snapshot, "PATCH", labels)
	backup := f.start(201, "POST /backups", fmt.Sprintf(`{"name":"b","source":{"type":"snapshot","id":%q}}`, snapshot))
	f.start(400, "DELETE /backups/"+backup, "")
	f.finish(400, "DELETE /snapshots/"+snapshot, "")
	f.manage("/backups", backup, "PATCH", labels)
	f.finish(202, "POST /backups/"+backup+"/restore", "")
	fromBackup := fmt.Sprintf(`"availabilityZone":"eu01-1","source":{"type":"backup","id":%q}`, backup)
	f.start(400, "POST /volumes", "{"+fromBackup+"}")
	f.start(201, "POST /volumes", "{"+fromBackup+","+withKey+"}")
	f.start(409, "DELETE /volumes/"+volume, "")
	f.start(204, "DELETE /snapshots/"+snapshot, "")
	f.start(204, "DELETE /volumes/"+volume+"?cascade=true", "")
	f.start(204, "DELETE /backups/"+backup+"?force=true", "")

	for i, x := range r.exchanges {
		operation, violations := stackitAPI.check(x)
		assert.Empty(t, violations)
		assert.EqualValues(t, operation, cloud.Calls()[i].Op)
	}
}

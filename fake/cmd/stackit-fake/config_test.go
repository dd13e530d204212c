package main

import (
	"encoding/json"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

const bare = `{"version":1}`

func v1(members string) string { return `{"version":1,` + members + `}` }

// inProject returns a file with one project, which has a network named n.
func inProject(members string) string {
	return v1(`"projects":[{"networks":[{"name":"n"}],` + members + `}]`)
}

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cloud.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func example(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("example.json")
	require.NoError(t, err)
	return string(text)
}

func optionsOf(t *testing.T, text string, args ...string) fake.Options {
	t.Helper()
	set, err := parseFlags(args, io.Discard)
	require.NoError(t, err)
	cfg, _, err := loadConfig(writeConfig(t, text))
	require.NoError(t, err)
	return cfg.options(set.overrides)
}

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       ":1:1: not JSON",
		"[]":                                     ":1:1: want an object",
		"{}":                                     "version: missing",
		`{"new":1,"version":2}`:                  "version: this program reads version 1, not version 2",
		`{"version":"1"}`:                        ":1:12: version: want a whole number",
		"\n\n{\"version\":1,\r\n  }":             ":3:13: not JSON",
		"// note\n" + bare:                       "JSON has no comments",
		bare + bare:                              ":1:14: not JSON",
		v1("\"é\xfc\":1"):                        ":1:16: not UTF-8",
		v1("\n  \"sead\":1"):                     ":2:3: sead: unknown key; want one of version,",
		v1(`"seed":1,"Seed":2`):                  "Seed: duplicate key",
		v1(`"bootTime":"1s"`):                    ":1:25: bootTime: belongs in timings",
		v1(`"boot_time":"1s"`):                   ":1:26: bootTime: belongs in timings",
		v1(`"zone-capacity":{"x":1}`):            ":1:35: zoneCapacity.x: no project has this zone",
		v1(`"requireAuth":true`):                 "requireAuth: unknown key",
		v1(`"projects":[{"quotas":{"cpus":1}}]`): "projects[0].quotas.cpus: unknown key",
		v1(`"machineTypeCapacity":{"x":{}}`):     "machineTypeCapacity.x: no project has this zone",
		v1(`"catalogue":{"images":[{}]}`):        ":1:37: catalogue.images[0]: its ID is not",
		v1(`"seed":1,"seed":2`):                  ":1:23: seed: duplicate key",
		v1(`"seed":null`):                        "seed: null is not allowed",
		v1(`"speed":0`):                          "speed: want a number above zero",
		v1(`"profile":"slow"`):                   "profile: want instant or realistic",
		v1(`"projects":{}`):                      "projects: want an array",
		v1(`"timings":[]`):                       "timings: want an object",
		v1(`"timings":{"bootTime":5}`):           "timings.bootTime: want a duration",
		v1(`"timings":{"listLag":"-1s"}`):        "timings.listLag: want a duration",
		v1(`"timings":{"speed":"1s"}`):           "timings.speed: unknown key",
		v1(`"quotas":{"cpus":1}`):                "quotas.cpus: unknown key; want one of vcpu,",
		v1(`"quotas":{"vcpu":-1}`):               "quotas.vcpu: want a number that is not negative",
		v1(`"zoneCapacity":{"eu02-1":1}`):        "zoneCapacity.eu02-1: no project has this zone",
		v1(`"assumptions":{"quotaStatus":7}`):    "assumptions.quotaStatus: want a status",
		v1(`"catalogue":{"imageIDs":["x"]}`):     "catalogue.imageIDs[0]: want a lower-case UUID",
		v1(`"projects":[{"id":"x"}]`):            "projects[0].id: want a lower-case UUID",
		v1(`"projects":[{"region":"EU"}]`):       "projects[0].region: region",
		v1(`"projects":[{},{}]`):                 "projects[1]: same id and region as projects[0]",

		v1(`"projects":[{"networks":[{"prefix":"secret"}]}]`):                                "networks[0].prefix: want a prefix",
		v1(`"projects":[{"networks":[{"name":"n"},{"name":"n"}],"nics":[{"network":"n"}]}]`): "nics[0].network: this project has more than one network",
		v1(`"projects":[{"networks":[{"isolated":true,"routed":true}]}]`):                    "networks[0]: an isolated network",
		v1(`"projects":[{"networks":[{"isolated":true,"prefix":"fd00::/64"}]}]`):             "networks[0]: an isolated network",
		inProject(`"nics":[{"networkID":"x"}]`):                                              "nics[0].networkID: unknown key",
		inProject(`"servers":[{"userData":"a\u12secret"}]`):                                  "not JSON",
		inProject(`"servers":[{"userData":secret}]`):                                         "not JSON",
		inProject(`"loadBalancerCredentials":[{"name":"A B","password":"secret"}]`):          "loadBalancerCredentials[0]: ",
		inProject(`"nics":[{}]`):                                                             "nics[0]: want a network",
		inProject(`"volumes":[{"labels":{"a.b":"1","a.b":"2"}}]`):                            `labels["a.b"]: duplicate key`,
		inProject("\"servers\":[{\n\"network\":\"m\"}]"):                                     `:2:11: projects[0].servers[0].network: this project has no network named "m"`,
		inProject(`"servers":[{}]`):                                                          "servers[0]: want either network or nics",
		inProject(`"servers":[{"network":"n","volumes":[""]}]`):                              "servers[0].volumes[0]: this project has no volume",
		inProject(`"servers":[{"network":"n","bootVolume":{"ephemeral":true,"sizeGB":9}}]`):  "bootVolume: ephemeral excludes",
		inProject(`"servers":[{"network":"n","name":"a b","userData":"§secret"}]`):           `servers[0]: name "a b" is not a host name`,
		inProject(`"servers":[{"userData":["§secret"]}]`):                                    "servers[0].userData: want a string",
		inProject(`"servers":[{"userData":"\Zsecret"}]`):                                     "not JSON: invalid escape sequence in string",
		inProject(`"loadBalancers":[{"name":"l","network":"n","pools":[{"targets":[{}]}]}]`): "pools[0].targets[0]: want either server or ip",
	} {
		path := writeConfig(t, text)
		_, err := newWorld(path, overrides{})
		if assert.ErrorContains(t, err, want, text) {
			assert.True(t, strings.HasPrefix(err.Error(), path+":"), err)
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestAMistakeIsReportedBeforeListeningOrWriting(t *testing.T) {
	dir := t.TempDir()
	set := settings{addr: "not an address", keyFile: filepath.Join(dir, "key"), configFile: writeConfig(t, inProject(`"nics":[{}]`))}
	assert.ErrorContains(t, run(t.Context(), set, nil, io.Discard), "want a network")
	assert.NoFileExists(t, set.keyFile)
}

// A field that is added to fake.Options fails here until the file can set it.
func TestTheFileSetsEveryOption(t *testing.T) {
	var durations, assumptions []string
	for _, key := range timingKeys() {
		durations = append(durations, `"`+key+`":"1s"`)
	}
	for field := range reflect.TypeFor[fake.Assumptions]().Fields() {
		value := map[reflect.Kind]string{reflect.Bool: "true", reflect.Int: "400"}[field.Type.Kind()]
		assumptions = append(assumptions, `"`+keyOf(field)+`":`+value)
	}
	opts := optionsOf(t, v1(`"seed":1,"speed":2,"quotas":{},"zoneCapacity":{},"machineTypeCapacity":{},"unfilledNICs":true,"requestsPerSecond":1,
		"requestBurst":1,"pageSize":1,"loadBalancerServiceOnDemand":true,"catalogue":{"imageIDs":[],"machineTypes":[],"keyPairs":[],"images":[],"machineSizes":[]},
		"timings":{`+strings.Join(durations, ",")+`},"assumptions":{`+strings.Join(assumptions, ",")+`}`))
	for _, section := range []any{opts, opts.Assume, opts.Catalogue} {
		for field, value := range reflect.ValueOf(section).Fields() {
			assert.False(t, value.IsZero(), "the file does not set %s", field.Name)
		}
	}
}

func TestTheFileSeedsWhatASpecCanSay(t *testing.T) {
	cloud := newServed(t, example(t)).world.cloud
	assert.Equal(t, "admin", cloud.KeyPairs()[0].Name)
	assert.Contains(t, cloud.Dump(), "isolated=true")
	lb := cloud.LoadBalancers()[0]
	assert.Equal(t, 10*time.Minute, lb.Listeners[0].IdleTimeout)
	assert.Equal(t, cloud.LoadBalancerCredentials()[0].ID, lb.Observability.Metrics.CredentialID)
}

func TestAFileOfTheFirstReleaseLoads(t *testing.T) {
	w, err := newWorld("testdata/config-v1.json", overrides{})
	require.NoError(t, err)
	assert.Len(t, w.cloud.Servers(), 3)
	assert.Equal(t, []stackit.Target{{Name: "control-0", IP: netip.MustParseAddr("10.1.0.50")}}, w.cloud.LoadBalancers()[0].Pools[0].Targets)
	assert.Equal(t, time.Minute, w.config.options(overrides{}).BootTime)
}

func TestHalfASurrogatePairIsReplacedAsInTheFirstRelease(t *testing.T) {
	cfg, _, err := loadConfig(writeConfig(t, inProject(`"servers":[{"network":"n","userData":"a\ud83d"}]`)))
	require.NoError(t, err)
	assert.Equal(t, "a\ufffd", cfg.Projects[0].Servers[0].UserData)
}

func TestFlagsWinOverTheFileInAnyOrder(t *testing.T) {
	file := v1(`"profile":"realistic","seed":3,"speed":4,"timings":{"bootTime":"1s","listLag":"2s"}`)
	want := fake.Realistic()
	want.Seed, want.Speed, want.BootTime, want.ListLag, want.RequireAuth = 3, 4, time.Second, 2*time.Second, true
	assert.Equal(t, want, optionsOf(t, file))

	want = fake.Options{Speed: 9, ListLag: 2 * time.Second, RequireAuth: true}
	assert.Equal(t, want, optionsOf(t, file, "-seed=0", "-speed=9", "-profile=instant"))
	assert.Equal(t, want, optionsOf(t, file, "-profile=instant", "-speed=9", "-seed=0"))
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	text := example(t)
	want, _, err := loadConfig("example.json")
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
		got, _, err := loadConfig(writeConfig(t, saved))
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestTheEnvironmentFollowsTheFile(t *testing.T) {
	const id = "11111111-1111-4111-8111-111111111111"
	s := newServed(t, v1(`"catalogue":{"machineTypes":["g1.8"]},"projects":[{"id":"`+id+`","region":"eu02"}]`))
	stdout, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	cleanUp, err := publish(s.world, "http://127.0.0.1:1", settings{}, stdout)
	defer cleanUp()
	require.NoError(t, err)
	env, err := os.ReadFile(stdout.Name())
	require.NoError(t, err)
	for _, want := range []string{"PROJECT_ID='" + id, "ZONE='eu02-1'", "MACHINE_TYPE='g1.8'", "IMAGE_ID='" + fake.ImageID} {
		assert.Contains(t, string(env), want)
	}
}

// A quota that is added to the cloud fails here until the file can set it.
func TestTheFileCanSetEveryQuotaThatTheAPIsReport(t *testing.T) {
	s := newServed(t, bare)
	project := strings.TrimSuffix(s.networks, "/networks")
	var iaas struct{ Quotas map[string]any }
	var balancer map[string]any
	require.NoError(t, json.Unmarshal([]byte(s.expect(200, "GET", project+"/quotas", "")), &iaas))
	require.NoError(t, json.Unmarshal([]byte(s.expect(200, "GET", project+"/quota", "")), &balancer))
	names := slices.Collect(maps.Keys(iaas.Quotas))
	for field := range balancer {
		if name, isLimit := strings.CutPrefix(field, "max"); isLimit {
			names = append(names, strings.ToLower(name[:1])+name[1:])
		}
	}
	require.ElementsMatch(t, names, sim.Quotas())
	for _, name := range names {
		assert.Equal(t, map[fake.Quota]int{fake.Quota(name): 1}, optionsOf(t, v1(`"quotas":{"`+name+`":1}`)).Quotas)
	}
}

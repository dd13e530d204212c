package fake_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stackit-machinery/machinery/fake"
)

func report(members string) string { return `{"version":2,"run":"r",` + members + `}` }

// The file was written by the suite of commit a32d3f0, on a fake with the five
// switches below, lags of 10 to 30 s, and timings a second under these.
func TestReportOfVersion1Loads(t *testing.T) {
	data, err := os.ReadFile("testdata/report-v1.json")
	require.NoError(t, err)
	got, err := fake.LoadProfile(data)
	require.NoError(t, err)

	want := fake.Realistic()
	want.BootTime, want.BootSpread, want.DeleteTime, want.LoadBalancerDeleteTime = 101*time.Second, 0, 31*time.Second, 21*time.Second
	want.ListLag, want.ReleaseLag, want.DeletedLag = 5*time.Second, 5*time.Second, 5*time.Second
	want.Assume = fake.Assumptions{
		RefuseAttachedNICDelete: true, ApplyGroupsToGivenNICs: true, DuplicateGroupConflicts: true,
		RefuseWritesWhilePending: true, UnknownTargetsInactive: true,
	}
	assert.Equal(t, want, got)
}

func TestReportMeansTheSameHoweverItIsSaved(t *testing.T) {
	text := report("\n\"timings\":{\"listLag\":\"3s\",\"deleteTime\":\"0s\"},\n\"readings\":{\"poolWriteKeepsVersion\":true},\"other\":1") + "\n"
	want := fake.Realistic()
	want.ListLag, want.DeleteTime, want.Assume.PoolWriteKeepsVersion = 3*time.Second, 0, true

	saved := map[string]string{"plain": text, "BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n")}
	for name, order := range map[string]unicode.Endianness{"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian} {
		var err error
		saved[name], err = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(saved["CRLF"])
		require.NoError(t, err)
	}
	for name, data := range saved {
		got, err := fake.LoadProfile([]byte(data))
		assert.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestMistakeInAReportIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		" \n": "the report is empty",
		"[]":  "not a conformance report: want a JSON object",
		`{"version":1,"timings":{"bootTime":"1s"}}`: `not a conformance report: it has no "run"`,
		"{\n\"run\":":             "line 2: not JSON: unexpected end",
		`{"cases":7,"version":3}`: "format version 3, and this release reads versions 1 to 2",
		`{"version":0}`:           "format version 0",
		`{"version":"2"}`:         "line 1: version: want a whole number, not this string",
		`{"run":"","cases":null,"error":"no zone"}`: `its run failed with "no zone"`,
		report(`"cases":[]`):                        "shows no timing or reading",
		report("\n" + `"timings":{"bootTime":5}`):   "line 2: timings",
		report(`"timings":{"bootTime":"-1s"}`):      "timings.bootTime: want a duration",
		report(`"timings":{"boot":"1s"}`):           `timings: unknown key "boot"`,
		report(`"readings":{"seed":1}`):             `readings: unknown key "seed"`,
		report(`"readings":{"unfilledNICs":"yes"}`): `readings.unfilledNICs: want true or false, not "yes"`,
		report(`"readings":{"unfilledNICs":null}`):  "want true or false, not null",
		report(`"readings":{"pageSize":1.5}`):       "readings.pageSize: want a whole number",
		report(`"readings":{"quotaStatus":200}`):    "not an error status",
	} {
		got, err := fake.LoadProfile([]byte(text))
		assert.ErrorContains(t, err, want, text)
		assert.Zero(t, got, text)
	}
}

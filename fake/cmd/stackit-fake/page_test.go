package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUsersTextStaysTextOnThePage(t *testing.T) {
	s := newServed(t, example(t))
	require.NoError(t, s.world.cloud.SetServerStatus(s.world.cloud.Servers()[0].ID, "ERROR", "<script>error"))
	s.expect(501, "GET", "/x?<script>path", "")
	s.expect(204, "POST", "/fake/faults", `{"effect":"failDelete","resource":"<script>resource","message":"<script>message\u202e"}`)

	page := s.expect(200, "GET", "/fake/", "")
	assert.NotContains(t, page, "<script")
	for _, text := range []string{"error", "path", "resource", "message\ufffd"} {
		assert.Contains(t, page, "&lt;script&gt;"+text)
	}
}

func TestThePolicyAllowsOnlyThePagesStyle(t *testing.T) {
	rec := httptest.NewRecorder()
	newServed(t, bare).handler.ServeHTTP(rec, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/fake/", nil))
	hash := sha256.Sum256(regexp.MustCompile(`(?s)<style>(.*)</style>`).FindSubmatch(rec.Body.Bytes())[1])
	assert.Contains(t, rec.Header().Get("Content-Security-Policy"),
		"default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"';")
}

func TestThePageAndTheRecordOfCallsAreBounded(t *testing.T) {
	projects := `{"volumes":[` + strings.Repeat("{},", 1999) + `{"name":"newest"}]}`
	for i := range maxPageProjects + 1 {
		projects += fmt.Sprintf(`,{"region":"r%d"}`, i)
	}
	s := newServed(t, v1(`"projects":[`+projects+`]`))
	for i := range 3 * maxRecentCalls {
		s.expect(501, "POST", fmt.Sprintf("/call-%d/%s", i, strings.Repeat("x", 5000)), "{}")
	}
	assert.Empty(t, s.world.cloud.Calls())
	assert.Len(t, s.world.calls.list(), maxRecentCalls)

	page := s.expect(200, "GET", "/fake/", "")
	assert.Less(t, len(page), 100<<10)
	for _, want := range []string{"The newest 100 of 2000", "newest\n", "/call-299/", "Projects not shown: 2"} {
		assert.Contains(t, page, want)
	}
}

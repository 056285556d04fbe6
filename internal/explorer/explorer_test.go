package explorer

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func get(path, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(response, request)
	return response
}

func TestServesItsFiles(t *testing.T) {
	for path, kind := range map[string]string{
		"/": "text/html", "/assets/main.js": "text/javascript", "/assets/page.css": "text/css", "/assets/icon.svg": "image/svg+xml",
	} {
		response := get(path, `"of another release"`)
		header := response.Header()
		if response.Code != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), kind) ||
			!strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s: status %d with %v", path, response.Code, header)
		}
		if status := get(path, header.Get("ETag")).Code; status != http.StatusNotModified {
			t.Errorf("%s: status %d for a file that the browser has", path, status)
		}
	}
}

func TestServesNothingElse(t *testing.T) {
	for _, path := range []string{"/nothing", "/assets", "/assets/", "/assets/views", "/assets/nothing.js", "/explorer.go"} {
		if status := get(path, "").Code; status != http.StatusNotFound {
			t.Errorf("%s: status %d", path, status)
		}
	}
}

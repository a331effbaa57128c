// Package console serves the web console: one page and the scripts that draw it.
//
// Nothing here reads a record. The scripts are a client of the REST API like any
// other, so the files need no token and the console can do only what its token may.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/api/gateway"
)

// Path is where the console is served.
const Path = "/app/"

// With no Trusted Types policy allowed, the browser refuses to turn any string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed index.html
	index string
	//go:embed assets
	assets embed.FS
)

// The mime package would read the machine's own table, which on Windows can call a script text/plain.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves everything under Path.
type Handler struct {
	// Dev tells the page that the hub asks for no token.
	Dev bool
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "Method not allowed", http.StatusMethodNotAllowed)
		return
	}
	name := strings.TrimPrefix(r.URL.Path, Path)
	var body []byte
	var err error
	if strings.HasPrefix(name, "assets/") {
		body, err = assets.ReadFile(name)
	} else {
		name = "index.html"
		body, err = h.page(gateway.BaseURL(r.Context()))
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	sum := sha256.Sum256(body)
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sum[:12]))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(body))
}

// page points the page at its files, which lie under the stage's prefix when there is one.
func (h Handler) page(baseURL string) ([]byte, error) {
	base, err := url.Parse(baseURL)
	if err != nil {
		return nil, err
	}
	fill := strings.NewReplacer("{root}", html.EscapeString(base.EscapedPath()+Path), "{dev}", strconv.FormatBool(h.Dev))
	return []byte(fill.Replace(index)), nil
}

package project_test

import (
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/library/project"
)

func TestBadHandlersAreRefused(t *testing.T) {
	for entry, want := range map[string]string{
		`{}`:                            "exactly one",
		`{lambda: f, command: [x]}`:     "exactly one",
		`{command: "make all"}`:         "no shell",
		`{command: [x, "${secret:A}"]}`: "only in url, secret and config",
		`{url: "https://a.example", secret: literal}`:      "${secret:NAME}",
		`{url: "http://a.example", secret: "${secret:A}"}`: "must start with https://",
		`{lambda: f, secret: "${secret:A}"}`:               "only with url",
		`{lambda: f, config: {}}`:                          "only with use",
		`{use: github}`:                                    "must name a module",
		`{use: "../out.js#make"}`:                          "inside the project",
	} {
		if _, err := project.Parse("stepwell.yaml", []byte("handlers: {h: "+entry+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}

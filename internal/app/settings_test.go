package app_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/app"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func TestSettings(t *testing.T) {
	digest := tokens.Digest("secret")
	for name, c := range map[string]struct {
		env  env
		want app.Settings
	}{
		"nothing": {env{}, app.Settings{ArtifactInlineByteCap: 65536}},
		"old names, where the new ones are empty": {
			env{"STEPWELL_TOKEN": "", "REALM_SERVE_TOKEN": "secret\n", "REALM_DEV": "1", "SMITHERS_HUB_URL": "http://a", "HUB_URL": "http://b",
				"HUB_TOKEN": "t", "RUNYARD_MCP_ARTIFACT_INLINE_BYTE_CAP": "9"},
			app.Settings{TokenSHA256: digest, Dev: true, HubURL: "http://a", HubToken: "t", ArtifactInlineByteCap: 9},
		},
		"new names win": {
			env{"STEPWELL_TOKEN": "secret", "REALM_SERVE_TOKEN": "other", "STEPWELL_TOKEN_SHA256": strings.ToUpper(digest),
				"STEPWELL_DEV": "0", "REALM_DEV": "1", "STEPWELL_ARTIFACT_INLINE_BYTE_CAP": "0"},
			app.Settings{TokenSHA256: digest},
		},
		"addresses": {
			env{"STEPWELL_ALLOWED_ORIGINS": "https://a.example/, http://localhost:3000,", "STEPWELL_PUBLIC_URL": "https://a.example/hub/"},
			app.Settings{AllowedOrigins: []string{"https://a.example", "http://localhost:3000"}, PublicURL: "https://a.example/hub", ArtifactInlineByteCap: 65536},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := app.ReadSettings(c.env.get)
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("error %v, settings (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestBadSettingsAreListedTogetherWithoutSecrets(t *testing.T) {
	_, err := app.ReadSettings(env{
		"REALM_DEV": "yes", "STEPWELL_TABLE": "t", "STEPWELL_ALLOWED_ORIGINS": "*", "STEPWELL_ARTIFACT_INLINE_BYTE_CAP": "-1",
		"STEPWELL_PUBLIC_URL": "https://me:hunter2@a.example", "STEPWELL_TOKEN": "hunter2", "STEPWELL_TOKEN_SHA256": tokens.Digest("other"),
	}.get)
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("error: %v", err)
	}
	for _, want := range []string{`REALM_DEV is "yes"`, "not set: STEPWELL_BUCKET, STEPWELL_QUEUE_URL", `ORIGINS holds "*"`,
		`CAP is "-1"`, "STEPWELL_PUBLIC_URL must be", "not the digest of STEPWELL_TOKEN"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in:\n%v", want, err)
		}
	}
}

package awstest

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/stepwell/stepwell/internal/app"
)

var digest = strings.Repeat("a", 64)

// start is what the API function makes of the environment that the parameters give it.
func start(t *testing.T, src source, parameters map[string]string) error {
	t.Helper()
	values := map[string]string{"TokenSha256": digest, "Queue": "https://sqs.invalid/queue"}
	maps.Copy(values, parameters)
	src.Resources = object{"ApiFunction": src.Resources.(object)["ApiFunction"]}
	env := src.resolve(t, values).function(t, "api").Environment.Variables
	_, err := app.ReadSettings(func(name string) string { return env[name] })
	return err
}

func TestTheTemplateRefusesWhatAFunctionWould(t *testing.T) {
	src, random := readSource(t, "template.yaml"), rand.New(rand.NewPCG(1, 2))
	slips := []string{"", " ", ",", ":", "=", "/", "*", "%", "%z", "?", "#", "@", ".", "-", "[", "x", "0", "\t", "é"}
	for name, good := range map[string]string{
		"AllowedOrigins": "https://a.example:8443, http://localhost/", "OidcIssuer": "https://id.example/realms/a%20b/",
		"OidcAudience": "https://hub.example,api://hub", "OidcRequestScopes": "stepwell openid", "OidcNameClaim": "email",
		"OidcGrants": "mcp:scope=a, approvals:cognito:groups=Release Leads,admin:sub=1,api:a=b,read:a=b,runner:a=b",
		"Model":      "bedrock:us.amazon.nova-pro-v1:0", "ModelUrl": "http://10.0.0.1:8000/v1", "ModelPrice": "0.25,15", "ModelMaxTokens": "4096",
		"UpdateUrl": "https://example.com/stepwell.json?channel=stable",
	} {
		for try := range 150 {
			value := good
			if try > 0 {
				at := random.IntN(len(good))
				value = good[:at] + slips[random.IntN(len(slips))] + good[min(len(good), at+[]int{0, 1, len(good)}[try%3]):]
			}
			parameters := map[string]string{"OidcIssuer": "https://id.example", "OidcAudience": "hub", "Model": "openai:a"}
			parameters[name] = value
			if refusal := src.admit(parameters); refusal == nil {
				if err := start(t, src, parameters); err != nil {
					t.Errorf("the template takes %s=%q, but: %v", name, value, err)
				}
			} else if try == 0 {
				t.Error(refusal)
			}
		}
	}
}

func TestATableComesWithItsBucketAndKey(t *testing.T) {
	if err := readSource(t, "template.yaml").admit(map[string]string{"ExistingTable": "kept", "ExistingBucket": "kept"}); err == nil {
		t.Error("a table was taken without its key")
	}
}

// SAM reads a value up to its first space, unless it still has quotes when the shell has done.
var override = regexp.MustCompile(`^(\w+)=(?:"([^"]*)"|([^\s"']+))$`)

func TestEveryDocumentedOverrideArrivesWhole(t *testing.T) {
	src := readSource(t, "template.yaml")
	pages, err := filepath.Glob(filepath.Join(root(t), "docs", "*.md"))
	check(t, err)
	sorted, err := filepath.Glob(filepath.Join(root(t), "docs", "*", "*.md"))
	check(t, err)
	pages = append(pages, sorted...)
	placeholders := strings.NewReplacer("…", "", "BUCKET_NAME", "bucket", "KEY_PARAMETER", "/key")
	commands := 0
	for _, page := range append(pages, filepath.Join(root(t), "README.md")) {
		text, err := os.ReadFile(page)
		check(t, err)
		for _, command := range regexp.MustCompile("sam deploy .*?--parameter-overrides ([^\n`#]+)").FindAllStringSubmatch(string(text), -1) {
			commands++
			words, err := shell.Fields(placeholders.Replace(command[1]), func(name string) string {
				return map[string]string{"STEPWELL_TOKEN_SHA256": digest}[name]
			})
			check(t, err)
			parameters := map[string]string{}
			for _, word := range words {
				if parts := override.FindStringSubmatch(word); parts == nil {
					t.Errorf("%s: SAM would cut %q", page, word)
				} else {
					parameters[parts[1]] = parts[2] + parts[3]
				}
			}
			if err := errors.Join(src.admit(parameters), start(t, src, parameters)); err != nil {
				t.Errorf("%s: %s: %v", page, command[0], err)
			}
		}
	}
	if commands == 0 {
		t.Error("no command was found")
	}
}

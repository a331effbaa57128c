package awstest

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

// translate returns a template after SAM's transform, which cfn-lint carries.
func translate(t *testing.T, name string) (src source) {
	t.Helper()
	const script = `import json, sys; from cfnlint.decode import cfn_yaml; from cfnlint.template import Template; ` +
		`t = Template(sys.argv[1], cfn_yaml.load(sys.argv[1]), ["us-east-1"]); errors = t.transform(); ` +
		`json.dump(t.template, sys.stdout); sys.exit(str(errors) if errors else 0)`
	readSource(t, name) // `go test` cannot see what a child reads, and would reuse a stale result.
	cmd := exec.Command(awsmodeltest.Require(t), "-W", "ignore", "-c", script, name)
	cmd.Dir, cmd.Stderr = root(t), t.Output()
	out, err := cmd.Output()
	check(t, err)
	check(t, jsonx.Unmarshal(out, &src))
	return src
}

const (
	realAccount = "123456789012"
	regional    = region + ":" + realAccount + ":"
)

// deployed resolves a template with names and ARNs of the forms that AWS gives.
func deployed(t *testing.T, src source, parameters map[string]string) *template {
	t.Helper()
	check(t, src.admit(parameters))
	values := map[string]string{
		"AWS::Partition": "aws", "AWS::Region": region, "AWS::AccountId": realAccount, "AWS::URLSuffix": "amazonaws.com",
		"AWS::StackName": "stepwell", "AWS::StackId": "arn:aws:cloudformation:" + regional + "stack/stepwell/1",
	}
	for id, r := range src.resolve(t, nil).Resources {
		values[id+".Arn"] = kinds[r.Type].arn + id
	}
	maps.Copy(values, parameters)
	return src.resolve(t, values)
}

// everythingOn turns each of the template's conditions the other way from its default.
var everythingOn = map[string]string{
	"Model": "bedrock:us.amazon.nova-pro-v1:0", "UpdateUrl": "https://example.com/stepwell.json", "AllowUpdates": "true",
	"HandlerFunctionArns": "arn:aws:lambda:" + regional + "function:handler", "AlarmTopicArn": "arn:aws:sns:" + regional + "topic",
	"ExistingTable": "kept", "ExistingBucket": "kept", "ExistingKey": "/stepwell/kept/key",
}

func TestAWSWouldCreateEveryResource(t *testing.T) {
	stack := translate(t, "template.yaml")
	seen := map[string]bool{}
	for _, tpl := range []*template{deployed(t, stack, nil), deployed(t, stack, everythingOn), deployed(t, readSource(t, "infra/dashboard.yaml"), nil)} {
		for id, r := range tpl.Resources {
			if seen[id] = seen[id] || tpl.makes(id); tpl.makes(id) {
				for _, problem := range slices.Concat(refusals(t, r), unknownActions(t, r.Properties)) {
					t.Errorf("%s: %s", id, problem)
				}
			}
		}
	}
	for id, checked := range seen {
		if !checked {
			t.Errorf("%s was made under neither set of parameters", id)
		}
	}
}

func TestTheCheckRefusesShortIndexNames(t *testing.T) {
	awsmodeltest.Require(t)
	table := loadTemplate(t, nil).Resources["Table"]
	table.Properties = jsonx.Raw(strings.ReplaceAll(string(table.Properties), `"index`, `"i`))
	problems := refusals(t, table)
	if len(problems) != 4 || problems[0] != "CreateTable.GlobalSecondaryIndexes[0].IndexName: length 2 is under the minimum of 3" {
		t.Errorf("got %q", problems)
	}
}

func TestTheCheckRefusesAnUnknownAction(t *testing.T) {
	awsmodeltest.Require(t)
	if got := unknownActions(t, jsonx.Raw(`[{"Action":["s3:Get*","dynamodb:GetItems"]},{"Action":"bedrok:*"}]`)); len(got) != 2 {
		t.Errorf("got %q", got)
	}
}

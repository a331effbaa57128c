package awstest

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

func readLocalStack(t *testing.T, name string, into any) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root(t), "localstack", name))
	check(t, err)
	check(t, jsonx.Unmarshal(text, into))
}

func TestLocalStackMakesTheTemplatesTable(t *testing.T) {
	var got, want dynamodb.CreateTableInput
	readLocalStack(t, "table.json", &got)
	loadTemplate(t, nil).properties(t, "Table", &want)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("localstack/table.json:\n%s\ntemplate.yaml:\n%s", jsonx.Must(got), jsonx.Must(want))
	}
}

func TestTheTemplateDeclaresWhatSamLocalOverrides(t *testing.T) {
	var env struct{ Parameters map[string]string }
	readLocalStack(t, "env.json", &env)
	declared := loadTemplate(t, nil).function(t, "api").Environment.Variables
	for name := range env.Parameters {
		if _, ok := declared[name]; !ok {
			t.Errorf("sam local would drop %s", name)
		}
	}
}

func TestAWSWouldTakeLocalStacksCommands(t *testing.T) {
	awsmodeltest.Require(t)
	script, err := os.ReadFile(filepath.Join(root(t), "localstack", "init.sh"))
	check(t, err)
	camel := func(words string) (name string) {
		for word := range strings.FieldsSeq(strings.ReplaceAll(words, "-", " ")) {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
		return name
	}
	commands := regexp.MustCompile(`(?m)^awslocal (\S+) (\S+) (.*)$`).FindAllStringSubmatch(string(script), -1)
	if len(commands) == 0 {
		t.Fatal("init.sh has no commands")
	}
	for _, command := range commands {
		input := object{}
		for flag := range slices.Chunk(strings.Fields(command[3]), 2) {
			switch {
			case flag[0] == "--cli-input-json":
				readLocalStack(t, filepath.Base(flag[1]), &input)
			case strings.Contains(flag[1], "="):
				members := object{}
				for pair := range strings.SplitSeq(flag[1], ",") {
					name, value, _ := strings.Cut(pair, "=")
					members[name] = value
				}
				input[camel(flag[0])] = members
			default:
				input[camel(flag[0])] = flag[1]
			}
		}
		for _, problem := range awsmodeltest.Input(strings.TrimSuffix(command[1], "api"), camel(command[2]), input) {
			t.Error(problem)
		}
	}
}

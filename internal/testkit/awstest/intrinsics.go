package awstest

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// longForm rewrites each !Name tag as the mapping that it stands for.
func longForm(n *yaml.Node) {
	for _, child := range n.Content {
		longForm(child)
	}
	name, tagged := strings.CutPrefix(n.Tag, "!")
	if !tagged || strings.HasPrefix(name, "!") {
		return
	}
	if name != "Ref" && name != "Condition" {
		name = "Fn::" + name
	}
	key, argument := new(yaml.Node), &yaml.Node{Kind: n.Kind, Content: n.Content}
	key.SetString(name)
	if n.Kind == yaml.ScalarNode {
		argument.SetString(n.Value)
	}
	*n = yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, argument}}
}

// scope evaluates CloudFormation's intrinsic functions.
type scope struct {
	// lookup gives the value of "Name" or "Name.Attribute".
	lookup     func(name string) any
	conditions map[string]any
}

func (s scope) holds(condition string) bool { return s.eval(s.conditions[condition]) == true }

// eval returns nil for AWS::NoValue, which leaves its member out.
func (s scope) eval(value any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = s.eval(item)
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for name, member := range value {
			if len(value) == 1 && (name == "Ref" || name == "Condition" || strings.HasPrefix(name, "Fn::")) {
				return s.call(name, s.eval(member))
			}
			if member = s.eval(member); member != nil {
				object[name] = member
			}
		}
		return object
	}
	return value
}

func (s scope) call(function string, argument any) any {
	args, isList := argument.([]any)
	if !isList {
		args = []any{argument, map[string]any{}}
	}
	first := fmt.Sprint(args[0])
	switch function {
	case "Ref", "Fn::GetAtt":
		if isList {
			first += "." + args[1].(string)
		}
		if first == "AWS::NoValue" {
			return nil
		}
		return s.lookup(first)
	case "Fn::Sub":
		return os.Expand(first, func(name string) string {
			if local, ok := args[1].(map[string]any)[name]; ok {
				return fmt.Sprint(local)
			}
			return fmt.Sprint(s.lookup(name))
		})
	case "Condition":
		return s.holds(first)
	case "Fn::If":
		if s.holds(first) {
			return args[1]
		}
		return args[2]
	case "Fn::Equals":
		return first == fmt.Sprint(args[1])
	case "Fn::Not":
		return args[0] == false
	case "Fn::And":
		return !slices.Contains(args, any(false))
	case "Fn::Or":
		return slices.Contains(args, any(true))
	case "Fn::Split":
		return split(args[1].(string), first)
	case "Fn::Select":
		i, _ := strconv.Atoi(first) // cfn-lint checks it.
		return args[1].([]any)[i]
	case "Fn::Join":
		var parts []string
		for _, part := range args[1].([]any) {
			parts = append(parts, part.(string))
		}
		return strings.Join(parts, first)
	}
	panic("awstest does not evaluate " + function)
}

func split(text, separator string) (list []any) {
	for part := range strings.SplitSeq(text, separator) {
		list = append(list, part)
	}
	return list
}
